"""What the forwarder uses of the service's writer."""

from collections.abc import Callable, Iterable
from typing import Protocol

from spantally.accounting.engine import Engine, Outcome
from spantally.accounting.inbox import Inbox
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.tombstones import Erasures


class Resolver(Protocol):
    database: Database
    disk: Disk
    ledger: Ledger
    engine: Engine
    inbox: Inbox
    erasures: Erasures
    after_step: list[Callable[[Outcome], None]]

    async def catch_up(self, run_keys: Iterable[bytes]) -> None: ...
