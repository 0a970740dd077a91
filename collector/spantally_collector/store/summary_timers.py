"""When to look again at the runs that may need a provisional summary."""

from spantally_collector.store.database import Database


def due_runs(database: Database, now: float, max_runs: int) -> list[bytes]:
    rows = database.execute("SELECT run FROM summary_timers WHERE due <= ? ORDER BY due LIMIT ?", (now, max_runs))
    return [run for (run,) in rows]


def set_timers(database: Database, timers: dict[bytes, float]) -> None:
    database.insert("INSERT OR REPLACE INTO summary_timers VALUES {}", list(timers.items()))


def remove_timers(database: Database, runs: list[bytes]) -> None:
    for _ in database.select_in("DELETE FROM summary_timers WHERE run IN ({})", runs):
        pass


def hasten_timers(database: Database, latest: float) -> None:
    database.execute("UPDATE summary_timers SET due = ?1 WHERE due > ?1", (latest,))
