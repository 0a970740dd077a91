"""Reads this instance's ledger. Whole days and hours come from the rollups, and only what they cannot answer from the calls."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Final

from spantally.model.call import UNKNOWN, Call
from spantally.model.money import NANOS
from spantally.model.run import Run
from spantally_collector.query.periods import Period
from spantally_collector.query.source import EXPIRED, Filter, Slice
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import HOUR, ROLLED_UP, RUN_COLUMNS, Ledger
from spantally_collector.store.rows import PER_RUN

COLUMNS: Final = {
    **{
        name: f"g.{name}"
        for name in ("provider", "model", "canonical_model", "emitter", "currency", "provenance", "source", "revision")
    },
    "outcome": "iif(g.failed, 'error', 'ok')",
    "estimated": "iif(g.estimated, 'true', 'false')",
}
APART: Final = "g.currency, g.provenance, g.estimated, g.failed, g.sampled"
OF_ROLLUPS: Final = ", ".join(f"sum({name}) AS {name}" for name in ROLLED_UP)
OF_CALLS: Final = f"""
    sum(c.calls), total(input_tokens), total(cache_read_tokens), total(cache_write_tokens), total(output_tokens),
    total(reasoning_tokens), sum(cost % {NANOS}),
    total(max(0, input_tokens - coalesce(cache_read_tokens, 0) - coalesce(cache_write_tokens, 0))),
    total(iif(coalesce(cache_read_tokens, cache_write_tokens) IS NULL, 0, input_tokens)),
    sum(iif(has_usage OR g.failed, 0, c.calls)), sum(cost / {NANOS})
"""
OVERLAPS: Final = "last_at >= :since AND first_at < :until"
MOST_RANKED: Final = 5000


def _expression(name: str, is_rolled_up: bool) -> str:
    """Names were checked against the config's, which are plain words."""
    if name in PER_RUN:
        fallback = "lower(hex(c.key))" if name == "run_id" else f"'{UNKNOWN}'"
        return f"'{EXPIRED}'" if is_rolled_up else f"coalesce(json_extract(own_labels, '$.{name}'), {fallback})"
    return COLUMNS.get(name) or f"coalesce(json_extract(g.labels, '$.{name}'), '{UNKNOWN}')"


def _spans(period: Period) -> tuple[list[tuple[int, int, int]], list[Period]]:
    """The rollups' width, first and end for the whole days and hours in a period, and the edges that are left."""
    first, end = -(-period.since // HOUR), period.until // HOUR
    if first >= end:
        return [], [period]
    day, last_day = -(-first // 24) * 24, end // 24 * 24
    whole = [(1, first, day), (24, day, last_day), (1, last_day, end)] if day < last_day else [(1, first, end)]
    edges = [Period(period.since, first * HOUR), Period(end * HOUR, period.until)]
    return [span for span in whole if span[1] < span[2]], [edge for edge in edges if edge.since < edge.until]


def oldest_arrival(database: Database) -> float | None:
    """Of the records that are stored and not yet resolved."""
    row = database.execute("SELECT arrived FROM journal ORDER BY id LIMIT 1").fetchone()
    return float(row[0]) if row else None


def latest_arrival(database: Database) -> float:
    row = database.execute("SELECT arrived FROM journal ORDER BY id DESC LIMIT 1").fetchone()
    return float(row[0]) if row else 0


class LocalSource:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ledger = Ledger(database)
        self.calls_kept_since: int = database.get("calls_kept_since") or 0

    def slices(self, by: Sequence[str], where: Sequence[Filter], period: Period) -> Iterator[Slice]:
        if period.since < self.calls_kept_since:  # only totals are left, and an hour belongs to the period in which it starts
            since, until = (-(-min(edge, self.calls_kept_since) // HOUR) * HOUR for edge in period)
            yield from self._rolled_up(by, where, _spans(Period(since, until))[0])
            period = Period(self.calls_kept_since, max(period.until, self.calls_kept_since))
        needs_calls = not set(PER_RUN).isdisjoint([*by, *(test.name for test in where)])
        whole, edges = ([], [period]) if needs_calls else _spans(period)
        yield from self._rolled_up(by, where, whole)
        for edge in edges:
            rows = f"call_rows AS c CROSS JOIN groups AS g ON g.id = group_id WHERE {OVERLAPS} AND at >= :since AND at < :until"
            yield from self._select(by, where, OF_CALLS, rows, edge._asdict(), is_rolled_up=False)

    def _rolled_up(self, by: Sequence[str], where: Sequence[Filter], spans: list[tuple[int, int, int]]) -> Iterator[Slice]:
        if spans:
            ranges = " UNION ALL ".join(
                f"SELECT * FROM rollups WHERE hours = {width} AND start >= {first} AND start < {end}"
                for width, first, end in spans
            )
            by_group = f"SELECT group_id, {OF_ROLLUPS} FROM ({ranges}) GROUP BY group_id"
            rows = f"({by_group}) CROSS JOIN groups AS g ON g.id = group_id WHERE 1"
            yield from self._select(by, where, OF_ROLLUPS, rows, {}, is_rolled_up=True)

    def _select(
        self, by: Sequence[str], where: Sequence[Filter], sums: str, rows: str, bound: dict[str, object], is_rolled_up: bool
    ) -> Iterator[Slice]:
        for place, test in enumerate(where):
            listed = f"SELECT value FROM json_each(:v{place})"  # a pattern may match more values than SQLite has variables
            rows += f" AND {_expression(test.name, is_rolled_up)} {'' if test.is_wanted else 'NOT '}IN ({listed})"
            bound = bound | {f"v{place}": json.dumps(list(test.values))}
        keys = ", ".join([*(_expression(name, is_rolled_up) for name in by), APART])
        size = len(by)
        for row in self._database.execute(
            f"SELECT {keys}, {sums} FROM {rows} GROUP BY {', '.join(map(str, range(1, size + 6)))}", bound
        ):
            currency, provenance, estimated, failed, sampled, *counts, units = row[size:]
            counts = list(map(int, counts))
            counts[6] += units * NANOS
            if any(counts):
                yield Slice(row[:size], currency, provenance, bool(estimated), bool(failed), bool(sampled), counts)

    def first_call(self, since: int) -> int | None:
        (hour,) = self._database.execute(
            "SELECT min(start) FROM rollups WHERE hours = 1 AND start >= ?", (since // HOUR,)
        ).fetchone()
        return None if hour is None else max(since, int(hour) * HOUR)

    def runs(self, period: Period) -> Iterator[Run]:
        query = f"SELECT {RUN_COLUMNS}, NULL FROM runs WHERE {OVERLAPS} ORDER BY last_at"
        return map(self._ledger.run_of, self._database.execute(query, period._asdict()))

    def calls(self, where: Sequence[Filter], period: Period) -> Iterator[Call]:
        for run in self.runs(period):
            for call in run.calls:
                if period.since <= call.at < period.until and all(test.holds(call) for test in where):
                    yield call

    def runs_named(self, name: str) -> list[bytes]:
        execute = self._database.execute
        with suppress(ValueError):
            low, high = (bytes.fromhex(name.ljust(32, digit)) for digit in "0f")
            if found := execute("SELECT DISTINCT key FROM runs WHERE key BETWEEN ? AND ? LIMIT 20", (low, high)).fetchall():
                return [key for (key,) in found]
        declared = """SELECT DISTINCT runs.key FROM runs, json_each(labels)
                      WHERE instr(labels, 'run_id') AND json_extract(value, '$.run_id') = ?"""
        return [key for (key,) in execute(f"{declared} LIMIT 20", (name,))]

    def parts(self, key: bytes, with_records: bool = True) -> list[Run]:
        return self._ledger.parts(key, with_records)

    def costliest(self, where: Sequence[Filter], period: Period, most: int) -> list[bytes]:
        """Among the runs that were the costliest of their hour."""
        query = "SELECT key FROM costly WHERE hour >= ? AND hour <= ? GROUP BY key ORDER BY max(cost) DESC LIMIT ?"
        keys = [key for (key,) in self._database.execute(query, (period.since // HOUR, (period.until - 1) // HOUR, MOST_RANKED))]
        return list(islice((key for key in keys if self._has_call(key, where, period)), most))

    def _has_call(self, key: bytes, where: Sequence[Filter], period: Period) -> bool:
        calls = (call for run in self._ledger.parts(key, with_records=False) for call in run.calls)
        return any(period.since <= call.at < period.until and all(test.holds(call) for test in where) for call in calls)

    def running(self, most: int) -> list[bytes]:
        query = (
            "SELECT key FROM runs WHERE due IS NOT NULL AND ended IS NULL AND NOT closed AND length(calls) > 2 ORDER BY due DESC"
        )
        return [key for (key,) in self._database.execute(f"{query} LIMIT ?", (most,))]
