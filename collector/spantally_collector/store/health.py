"""Reads what the service has saved for `spantally status`."""

from spantally_collector.query.health import Health
from spantally_collector.store.database import Database
from spantally_collector.store.journal import unresolved_runs
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.problem_log import read_lookalikes, read_problems


def read_health(database: Database) -> Health:
    pending_calls = sum(sums.calls for sums in Ledger(database).gauge("pending").values())
    (waiting_batches,) = database.execute("SELECT count(*) FROM journal").fetchone()
    return Health(
        problems=read_problems(database),
        lookalikes=read_lookalikes(database),
        pending_calls=pending_calls,
        waiting_batches=waiting_batches,
        unresolved_runs=unresolved_runs(database),
        records_by_emitter=database.get("status:seen") or {},
        token_metrics=database.get("status:token_metrics"),
        forward=database.get("status:forward") or None,
        replica=database.get("status:replica") or None,
    )
