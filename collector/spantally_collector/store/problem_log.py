"""Problems on disk, so that `spantally status` can show them with or without the service."""

from typing import Final, NamedTuple

from spantally.problems import OVERFLOW, Cause
from spantally_collector.store.database import Database

MOST_PER_CAUSE: Final = 500


class Problem(NamedTuple):
    cause: Cause
    emitter: str
    detail: str
    times: int
    last_at: float


def store_problems(database: Database, counts: dict[tuple[Cause, str, str], int], now: float) -> None:
    if not counts:
        return
    execute = database.execute
    sizes = dict(execute("SELECT cause, count(*) FROM problems GROUP BY cause"))
    for (cause, emitter, detail), count in counts.items():
        update = "UPDATE problems SET count = count + ?, last_at = ? WHERE cause = ? AND emitter = ? AND detail = ?"
        if not execute(update, (count, now, cause.name, emitter, detail)).rowcount:
            sizes[cause.name] = size = sizes.get(cause.name, 0) + 1
            key = (emitter, detail) if size <= MOST_PER_CAUSE else (OVERFLOW, "")
            insert = "INSERT INTO problems VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + ?4, last_at = ?5"
            execute(insert, (cause.name, *key, count, now))
    database.put("causes", (database.get("causes") or {}) | {cause.name: [cause.meaning, cause.advice] for cause, _, _ in counts})


def read_problems(database: Database) -> list[Problem]:
    causes = database.get("causes") or {}
    rows = database.execute("SELECT cause, emitter, detail, count, last_at FROM problems ORDER BY cause, count DESC")
    return [Problem(Cause(name, *causes[name]), *rest) for name, *rest in rows]
