"""Reads the fleet's ledger."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Final

from spantally.model.run import Run

from spantally.model.call import UNKNOWN, Call
from spantally.model.totals import SUMS
from spantally_collector.fleet import rows
from spantally_collector.fleet.connection import Connection
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter, Slice

COLUMNS: Final = {
    **{name: name for name in rows.TEXTS},
    "outcome": "CASE WHEN failed THEN 'error' ELSE 'ok' END",
    "estimated": "estimated::text",
    "run_id": "coalesce(labels ->> 'run_id', encode(trace_id, 'hex'))",
}


def expression(name: str) -> str:
    """Names were checked against the config's, which are plain words."""
    return COLUMNS.get(name) or f"coalesce(labels ->> '{name}', '{UNKNOWN}')"


def _conditions(where: Sequence[Filter], period: Period) -> tuple[str, list[Any]]:
    tests = [f"{'' if test.is_wanted else 'NOT '}{expression(test.name)} = ANY(%s)" for test in where]
    return " AND ".join(["at >= %s AND at < %s", *tests]), [*period, *(list(map(rows.storable, test.values)) for test in where)]


class FleetSource:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.calls_kept_since: int = self._column("SELECT calls_kept_since FROM format")[0]

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._connection.execute(query.encode(), values)]

    def slices(self, by: Sequence[str], where: Sequence[Filter], period: Period) -> Iterator[Slice]:
        conditions, values = _conditions(where, period)
        keys = [*map(expression, by), "currency", "provenance", "estimated", "failed", "sampled"]
        sums, places = (f"sum({name})" for name in SUMS), map(str, range(1, len(keys) + 1))
        query = f"SELECT {', '.join([*keys, *sums])} FROM calls WHERE {conditions} GROUP BY {', '.join(places)}"
        for row in self._connection.execute(query.encode(), values):
            currency, provenance, estimated, failed, sampled, *counts = row[len(by) :]
            yield Slice(row[: len(by)], currency, provenance, estimated, failed, sampled, list(map(int, counts)))

    def first_call(self, since: int) -> int | None:
        first: int | None = self._column("SELECT min(at) FROM calls WHERE at >= %s", since)[0]
        return first

    def calls(self, where: Sequence[Filter], period: Period) -> Iterator[Call]:
        conditions, values = _conditions(where, period)
        with self._connection.cursor("calls", binary=True) as cursor:
            cursor.itersize = 5000
            for (call,) in cursor.execute(
                f"SELECT call FROM calls WHERE call IS NOT NULL AND {conditions} ORDER BY at".encode(), values
            ):
                yield rows.CALL.decode(call)

    def runs_named(self, name: str) -> list[bytes]:
        with suppress(ValueError):
            bounds = [bytes.fromhex(name.ljust(32, digit)) for digit in "0f"]
            if found := self._column("SELECT trace_id FROM runs WHERE trace_id BETWEEN %s AND %s LIMIT 20", *bounds):
                return found
        declared = "SELECT DISTINCT trace_id FROM calls WHERE call IS NOT NULL AND labels ->> 'run_id' = %s LIMIT 20"
        return self._column(declared, rows.storable(name))

    def parts(self, key: bytes, with_records: bool = True) -> list[Run]:
        return [shared.run for shared in rows.load(self._connection, [key]).values()]

    def costliest(self, where: Sequence[Filter], period: Period, most: int) -> list[bytes]:
        conditions, values = _conditions(where, period)
        query = f"SELECT trace_id FROM calls WHERE call IS NOT NULL AND {conditions} GROUP BY 1 ORDER BY sum(cost) DESC LIMIT %s"
        return self._column(query, *values, most)

    def running(self, most: int) -> list[bytes]:
        return self._column("SELECT trace_id FROM runs WHERE NOT closed AND ended IS NULL ORDER BY visited DESC LIMIT %s", most)
