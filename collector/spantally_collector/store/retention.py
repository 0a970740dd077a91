"""Drops calls that are older than the retention, and keeps their totals."""

from typing import Final

from spantally_collector.store.ledger import HOUR, Ledger

RUNS_AT_ONCE: Final = 1000
DAY: Final = 24 * HOUR


def horizon_of(now: float, retention: float) -> int:
    """Whole UTC days go, so that the rollups cover exactly what is gone."""
    return max(0, round((now - retention) * 1e9)) // DAY * DAY


def expire(ledger: Ledger, horizon: int) -> bool:
    """True if more are to go. Runs that still have calls for the counters, or changes for the replica, stay for now."""
    database = ledger.database
    query = "SELECT id, key FROM runs WHERE last_at < ? AND due IS NULL AND id NOT IN (SELECT run FROM changes) LIMIT ?"
    runs = database.execute(query, (horizon, RUNS_AT_ONCE)).fetchall()
    if runs:
        many = database.connection.executemany
        database.put("calls_kept_since", max(horizon, database.get("calls_kept_since") or 0))
        ledger.count_remembered(-ledger.drop_records([run[0] for run in runs]))
        many("DELETE FROM runs WHERE id = ?", [run[:1] for run in runs])
        many("DELETE FROM sent WHERE key = ?", [run[1:2] for run in runs])
    if 0 < len(runs) < RUNS_AT_ONCE:
        database.execute("DELETE FROM costly WHERE hour < ?", (horizon // HOUR,))
        database.execute("DELETE FROM running_totals WHERE end_at < ?", (horizon,))
        ledger.spend.forget_sessions(horizon)
    return len(runs) == RUNS_AT_ONCE
