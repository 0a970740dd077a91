"""For a command that adds records to a data folder, whose service may not be running."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.store.database import Database
from spantally_collector.store.fleet_progress import set_membership
from spantally_collector.store.ledger import Ledger


@contextmanager
def copying_at_end(config: Config, database: Database) -> Iterator[None]:
    """Brings the fleet's ledger, if there is one, up to what the command has stored."""
    if config.ledger.postgres is None:
        yield
        return
    local = Ledger(database)
    set_membership(local, is_member=True)
    yield
    from spantally_collector.fleet.connection import Connection
    from spantally_collector.fleet.replicator import Replicator
    from spantally_collector.store import postgres

    end = local.last_part()
    with closing(Connection(config)) as fleet:
        replicator = Replicator(database, fleet, time.time)
        try:
            while replicator.work(config, finish_at=end):
                pass
        except (postgres.Error, UserError) as error:
            reason = postgres.describe(error)
            print(f"The fleet's ledger lacks these calls until this folder's service copies them: {reason}.", file=sys.stderr)
    for cause in {cause for cause, _, _ in replicator.take_problems()}:
        print(f"In the fleet's ledger: {cause.meaning}", file=sys.stderr)
