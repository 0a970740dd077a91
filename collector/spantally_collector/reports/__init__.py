"""Answers from the ledger, for the command line and the page. They read through a connection of their own."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from spantally_collector.config.model import Config
from spantally_collector.store.columnar.folder import folder_of
from spantally_collector.store.database import Database
from spantally_collector.store.journal import oldest_arrival
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.opening import open_fleet, open_folder
from spantally_collector.store.queries import LedgerSource, reading


@contextmanager
def open_source(config: Config, local: bool = False, warns: bool = True, max_backlog: int | None = 0) -> Iterator[LedgerSource]:
    """One unchanging view of the ledger: the fleet's, if the config has one. For `max_backlog`, see `reading`."""
    with (
        open_fleet(config) if config.ledger.postgres and not local else open_folder(config) as tables,
        reading(Ledger(tables), folder_of(config, local), config.dimensions, max_backlog) as source,
    ):
        oldest = oldest_arrival(tables) if warns and isinstance(tables, Database) else None
        if oldest and oldest < time.time() - 3 * config.runs.grace - 1:
            print("Some stored records are not in the ledger yet. If the service is not running, start it.", file=sys.stderr)
        yield source
