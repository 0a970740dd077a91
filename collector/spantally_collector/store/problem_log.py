"""Problems on disk, so that `spantally status` can show them with or without the service."""

from collections import Counter
from typing import Final

from spantally.problems import OVERFLOW, Cause, Lookalike, Problems, by_cause
from spantally_collector.query.health import Problem
from spantally_collector.store.database import Database

MAX_PER_CAUSE: Final = 500
MAX_LOOKALIKES: Final = 2000


def store_problems(database: Database, problems: Problems, now: float) -> None:
    if problems.lookalikes:
        known = dict.fromkeys([*read_lookalikes(database), *sorted(problems.lookalikes)])
        database.put("lookalikes", list(known)[-MAX_LOOKALIKES:])
    if not problems.counts:
        return
    execute = database.execute
    sizes = dict(execute("SELECT cause, count(*) FROM problems GROUP BY cause"))
    worths: dict[str, Counter[tuple[str, str]]] = {}
    for key, count in problems.counts.items():
        cause, emitter, detail = key
        update = "UPDATE problems SET count = count + ?, last_at = ? WHERE cause = ? AND emitter = ? AND detail = ?"
        if not execute(update, (count, now, cause.name, emitter, detail)).rowcount:
            sizes[cause.name] = sizes.get(cause.name, 0) + 1
            if sizes[cause.name] > MAX_PER_CAUSE:
                emitter, detail = OVERFLOW, ""
            insert = "INSERT INTO problems VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + ?4, last_at = ?5"
            execute(insert, (cause.name, emitter, detail, count, now))
        if key in problems.worths:
            if cause.name not in worths:
                worths[cause.name] = _read_worths(database, cause.name)
            worths[cause.name][emitter, detail] += problems.worths[key]
    for name, sums in worths.items():
        database.put(f"worths:{name}", [[emitter, detail, worth] for (emitter, detail), worth in sums.items()])
    texts = {cause.name: [cause.meaning, cause.advice] for cause, _, _ in problems.counts}
    database.put("causes", (database.get("causes") or {}) | texts)


def _read_worths(database: Database, cause: str) -> Counter[tuple[str, str]]:
    """They are kept as JSON, in which a sum cannot overflow."""
    return Counter({(emitter, detail): worth for emitter, detail, worth in database.get(f"worths:{cause}") or ()})


def read_problems(database: Database) -> list[Problem]:
    causes = {name: Cause(name, *texts) for name, texts in (database.get("causes") or {}).items()}
    worths = {name: _read_worths(database, name) for name in causes}
    rows = database.execute("SELECT cause, emitter, detail, count, last_at FROM problems ORDER BY cause, count DESC")
    return [
        Problem(causes[name], emitter, detail, count, last_at, worths[name][emitter, detail])
        for name, emitter, detail, count, last_at in rows
    ]


def read_lookalikes(database: Database) -> list[Lookalike]:
    return [Lookalike(*found) for found in database.get("lookalikes") or ()]


class ProblemTotals:
    """Each cause's count and worth since the store was made, for the counters."""

    def __init__(self, database: Database, problems: Problems) -> None:
        self._problems = problems
        self._counts: Counter[str] = Counter()
        self._worths: Counter[str] = Counter()
        for problem in read_problems(database):
            self._counts[problem.cause.name] += problem.times
            self._worths[problem.cause.name] += problem.worth

    def counts(self) -> Counter[str]:
        return self._counts + by_cause(self._problems.counts)

    def worths(self) -> Counter[str]:
        return self._worths + by_cause(self._problems.worths)

    def drain(self) -> None:
        """For when what was noted has been stored."""
        self._counts, self._worths = self.counts(), self.worths()
        self._problems.drain()
