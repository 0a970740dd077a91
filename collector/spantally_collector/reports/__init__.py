"""Answers from the ledger, for the command line and the page. They read through a connection of their own."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from spantally_collector.config.model import Config
from spantally_collector.store.database import Database
from spantally_collector.store.journal import oldest_arrival
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.queries import LedgerSource


@contextmanager
def open_source(config: Config, local: bool = False, warns: bool = True) -> Iterator[LedgerSource]:
    """One unchanging view of the ledger: the fleet's, if the config has one."""
    if config.ledger.postgres and not local:
        from spantally_collector.fleet.connection import connected
        from spantally_collector.fleet.queries import FleetSource

        with connected(config.ledger.postgres, read_only=True) as connection:
            yield FleetSource(connection)
    else:
        with Database(config.data_dir) as database, database.transaction("DEFERRED"):
            oldest = oldest_arrival(database)
            if warns and oldest and oldest < time.time() - 3 * config.runs.grace - 1:
                print("Some stored records are not in the ledger yet. If the service is not running, start it.", file=sys.stderr)
            yield LedgerSource(Ledger(database))
