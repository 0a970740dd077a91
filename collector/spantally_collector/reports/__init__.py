"""Answers from the ledger, for the command line and the page. They read through a connection of their own."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from spantally_collector.config.model import Config
from spantally_collector.store.database import Database
from spantally_collector.store.journal import oldest_arrival
from spantally_collector.store.opening import open_ledger
from spantally_collector.store.queries import LedgerSource


@contextmanager
def open_source(config: Config, local: bool = False, warns: bool = True) -> Iterator[LedgerSource]:
    """One unchanging view of the ledger: the fleet's, if the config has one."""
    with open_ledger(config, local=local) as ledger:
        oldest = oldest_arrival(ledger.tables) if warns and isinstance(ledger.tables, Database) else None
        if oldest and oldest < time.time() - 3 * config.runs.grace - 1:
            print("Some stored records are not in the ledger yet. If the service is not running, start it.", file=sys.stderr)
        yield LedgerSource(ledger)
