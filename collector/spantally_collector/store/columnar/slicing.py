"""The queries behind reports: sums by any dimensions, in order of cost, with nothing held in Python but the current group."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Final

from spantally.model.call import UNKNOWN
from spantally.model.sums import SUMS, Sums
from spantally_collector.query.periods import UNITS, Period
from spantally_collector.query.source import EXPIRED, Filter, Group, Piece, Ranking, Slice, Units
from spantally_collector.store.columnar.columns import SUMMED, literals
from spantally_collector.store.columnar.ranked_rows import TRAITS, RankedRows, aliased
from spantally_collector.store.columnar.snapshot import MAX_LITERALS, Snapshot

MAX_TIES: Final = 500
_SUMS: Final = ", ".join(f"coalesce(sum({name}), 0) AS {name}_sum" for name in SUMMED)
_IS_NOT_ZERO: Final = " OR ".join(f"{name}_sum <> 0" for name in SUMMED)


def _slice(values: Sequence[str], cells: Sequence[Any]) -> Slice:
    currency, provenance, estimated, outcome, sampled, *sums = cells
    return Slice(tuple(values), currency, provenance, estimated, outcome == "error", sampled, Sums(*sums[: len(SUMS)]))


def slices(snapshot: Snapshot, by: Sequence[str], where: Sequence[Filter], period: Period) -> Iterator[Slice]:
    selected = ", ".join([*aliased("key", list(map(snapshot.column, by))), TRAITS, _SUMS])
    query = f"SELECT {selected} FROM {snapshot.entries(where, period)} GROUP BY ALL HAVING {_IS_NOT_ZERO}"
    return (_slice(row[: len(by)], row[len(by) :]) for row in snapshot.duck.stream(query))


def changes(
    snapshot: Snapshot, by: Sequence[str], where: Sequence[Filter], period: Period, after: int, up_to: int
) -> Iterator[tuple[str, Slice]]:
    selected = ", ".join(["reason", *aliased("key", list(map(snapshot.column, by))), TRAITS, _SUMS])
    entries = f"{snapshot.entries(where, period)} WHERE position > {after} AND position <= {up_to}"
    rows = snapshot.duck.stream(f"SELECT {selected} FROM {entries} GROUP BY ALL HAVING {_IS_NOT_ZERO}")
    return ((reason, _slice(row[: len(by)], row[len(by) :])) for reason, *row in rows)


def costs(snapshot: Snapshot, by: Sequence[str], where: Sequence[Filter], period: Period) -> dict[tuple[str, ...], int]:
    """By the dimensions' values and then the currency. It takes a third of the time of `slices`."""
    keys = ", ".join([*map(snapshot.column, by), "currency"])
    rows = snapshot.duck.run(f"SELECT {keys}, sum(cost_nanos) FROM {snapshot.entries(where, period)} GROUP BY ALL")
    return {row[:-1]: row[-1] for row in rows if row[-1]}


def call_counts(snapshot: Snapshot, by: Sequence[str], period: Period) -> dict[tuple[str, ...], int]:
    """By the dimensions' values. Like `costs`, it is quicker than `slices`."""
    keys = ", ".join(map(snapshot.column, by))
    rows = snapshot.duck.run(f"SELECT {keys}, sum(calls) FROM {snapshot.entries((), period)} GROUP BY ALL")
    return {row[:-1]: row[-1] for row in rows if row[-1]}


def values_of(snapshot: Snapshot, dimension: str, where: Sequence[Filter], period: Period, limit: int) -> list[str]:
    query = f"SELECT {snapshot.column(dimension)} FROM {snapshot.entries(where, period)} GROUP BY ALL HAVING sum(sign) > 0"
    return [value for (value,) in snapshot.duck.run(f"{query} ORDER BY 1 LIMIT {limit}")]


class Ranker:
    def __init__(self, snapshot: Snapshot, ranking: Ranking) -> None:
        self._snapshot, self._ranking = snapshot, ranking
        self._rows = RankedRows(snapshot, ranking)
        self._keys, self._group, self._grouped = self._rows.keys, self._rows.group, self._rows.grouped

    def _weighed(self, measure: str) -> str:
        """An aggregate. With a single side it spares a multiplication."""
        return f"sum({measure})" if len(self._ranking.sides) == 1 else f"sum(weight * {measure})"

    def _candidates(self, rows: str, count: int) -> str:
        """A condition that keeps the first groups and some more. Millions of ids are ranked twice as fast by their hashes."""
        digest = f"hash({', '.join(name for name in self._group.split(', ') if name not in self._rows.constants)})"
        query = f"SELECT {digest}, abs({self._weighed('worth')}) FROM {rows} GROUP BY 1 ORDER BY 2 DESC LIMIT {count + MAX_TIES}"
        found = self._snapshot.duck.run(query)
        digests = [str(one) for one, rank in found if rank >= found[min(count, len(found) - 1)][1]]
        return f"{digest} IN ({', '.join(digests)})" if 0 < len(digests) < count + MAX_TIES else "true"

    def leaders(self, count: int) -> tuple[list[tuple[Any, ...]], bool]:
        """The keys of the first groups, and whether there are more. It reads few columns, and so is quick."""
        sides = zip(self._rows.sides, self._ranking.sides, strict=True)
        weighed = f"({' UNION ALL '.join(rows for rows, side in sides if side.weight)})"
        if self._rows.has_ids and count <= MAX_LITERALS and not any(test.is_wanted for test in self._ranking.where):
            weighed = f"(FROM {weighed} WHERE {self._candidates(weighed, count)})"
        rank = self._grouped(self._group, f"abs({self._weighed('worth')}) AS rank", weighed)
        found = self._snapshot.duck.run(f"{rank} ORDER BY rank DESC, {self._group} LIMIT {count + 1}")
        has_more = len(found) > count
        if not all(rank for *_, rank in found[:count]):  # groups that cost nothing go by their calls, and some may have none left
            order = f"rank DESC, if(rank = 0, abs({self._weighed('calls')}), 0) DESC, {self._group}"
            found = self._snapshot.duck.run(f"{rank} HAVING sum(sign) > 0 ORDER BY {order} LIMIT {count}")
        return [row[:-1] for row in found[:count]], has_more

    def _among(self, leaders: list[tuple[Any, ...]]) -> str:
        """The conditions on single keys let DuckDB skip most of the files' contents."""
        kinds = ["BIGINT" if name in UNITS else "VARCHAR" for name in self._ranking.by]
        table = self._snapshot.duck.table(dict(zip([*self._keys, "shown_in"], [*kinds, "VARCHAR"], strict=True)), leaders)
        conditions = [
            f"key_{place} IN ({literals({leader[place] for leader in leaders})})"
            for place, kind in enumerate(kinds)
            if kind == "VARCHAR" and 0 < len(leaders) <= MAX_LITERALS
        ]
        return f"SEMI JOIN {table} USING ({self._group}) WHERE {' AND '.join(conditions) or 'true'}"

    def _units(self, among: str) -> str:
        known = "true" if self._ranking.per in UNITS else f"unit NOT IN ('{UNKNOWN}', '{EXPIRED}')"
        rows = f"(SELECT *, hash(unit) AS digest FROM ({self._rows.entries[0]}) {among}) WHERE {known}"
        each = self._grouped(f"{self._group}, digest", "sum(worth) AS worth", rows) + " HAVING sum(sign) > 0"
        return f"""SELECT {self._group}, count(*) AS units, sum(worth) AS units_worth,
                       quantile_cont(worth::DOUBLE, [0.5, 0.95]) AS quantiles
                   FROM ({each}) GROUP BY ALL"""

    def groups(self) -> Iterator[Group]:
        ranking, told_apart = self._ranking, self._rows.told_apart
        self._rows.sum_if_worthwhile()
        may_be_cut = ranking.top is not None and (bool(ranking.by) or ranking.top < len(self._snapshot.currencies))
        leaders, has_more = self.leaders(ranking.top or 0) if may_be_cut else ([], False)
        among = self._among(leaders) if has_more else ""
        worth = "sum(worth)" if ranking.conversion else "cost_nanos_sum"
        weight = f"{[side.weight for side in ranking.sides]}[{self._rows.constants.get('side', 'side')} + 1]"
        entries = f"(FROM ({' UNION ALL '.join(self._rows.sides)}) {among})"
        sliced = self._grouped(told_apart, f"{_SUMS}, {worth} AS worth, {weight} AS weight", entries) + f" HAVING {_IS_NOT_ZERO}"
        units = f"LEFT JOIN ({self._units(among)}) USING ({self._group})" if ranking.per else ""
        rank, calls = (f"abs({self._weighed(measure)} OVER (PARTITION BY {self._group}))" for measure in ("worth", "calls_sum"))
        times = [key for key, name in zip(self._keys, ranking.by, strict=True) if name in UNITS]
        order = ", ".join([*times, f"{rank} DESC", f"if({rank} = 0, {calls}, 0) DESC", self._group])
        selected = [told_apart, *(f"{name}_sum" for name in SUMMED), *(["units, units_worth, quantiles"] if units else [])]
        # Unless it is materialized, DuckDB reads the files again for the window.
        query = f"WITH sliced AS MATERIALIZED ({sliced}) SELECT {', '.join(selected)} FROM sliced {units} ORDER BY {order}"
        rows = self._snapshot.duck.stream(query)
        width = len(self._keys) + 1
        return (self._group_of(key, [row[width:] for row in some]) for key, some in groupby(rows, lambda row: row[:width]))

    def _group_of(self, key: tuple[Any, ...], rows: list[tuple[Any, ...]]) -> Group:
        *values, currency = key
        width = len(self._ranking.detail)
        pieces = [Piece(side, rate_start, _slice(cells[:width], cells[width:])) for side, rate_start, *cells in rows]
        units = None
        if self._ranking.per:
            count, cost, quantiles = rows[0][-3:]
            units = Units(count, round(cost), *map(round, quantiles)) if count else Units(0, 0, 0, 0)
        return Group(self._rows.calendar.named(values), currency, pieces, units)
