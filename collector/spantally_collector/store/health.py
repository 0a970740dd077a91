"""Reads what the service has saved for `spantally status`."""

from spantally.accounting.counters import total
from spantally_collector.query.health import Health
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.problem_log import read_lookalikes, read_problems


def read_health(database: Database) -> Health:
    pending_calls, *_ = total(Ledger(database).gauge("pending").values())
    (waiting_batches,) = database.execute("SELECT count(*) FROM journal").fetchone()
    return Health(
        problems=read_problems(database),
        lookalikes=read_lookalikes(database),
        pending_calls=pending_calls,
        waiting_batches=waiting_batches,
        records_by_emitter=database.get("status:seen") or {},
        token_metrics=database.get("status:token_metrics"),
        forward=database.get("status:forward") or None,
        replica=database.get("status:replica") or None,
    )
