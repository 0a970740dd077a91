"""The queries behind `why`: two periods' spend by all dimensions at once, and how their runs vary."""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.sums import Sums
from spantally.model.times import DAY
from spantally_collector.query.periods import HOUR, Period
from spantally_collector.query.source import Filter
from spantally_collector.store.columnar.columns import SUMMED, literal, literals
from spantally_collector.store.columnar.snapshot import Snapshot

MAX_SAMPLED_CALLS: Final = 400_000
ALWAYS_WHOLE: Final = ("provider", "model")  # their rates split a change

Combination = Mapping[str, str]


class Cell(NamedTuple):
    """Calls that are alike in every dimension. A value is None where it has too little spend to matter."""

    labels: dict[str, str | None]
    before: Sums
    after: Sums


class Runs(NamedTuple):
    """One period's runs, or a sample of them. Costs are in billionths."""

    number: int = 0
    mean: float = 0
    variance: float = 0
    burst: float = 1  # how many runs the average run's session has in its hour
    by_day: Sequence[int] = ()  # only the days that have some
    costliest: str | None = None
    highest_cost: int = 0
    its_calls: int = 0


class TwoPeriods:
    """The calls of one currency."""

    def __init__(self, snapshot: Snapshot, where: Sequence[Filter], before: Period, after: Period, currency: str) -> None:
        self._snapshot = snapshot
        is_of_currency = "true" if snapshot.currencies == {currency} else f"currency = {literal(currency)}"
        sides = [
            f"""SELECT *, {side} AS side, (epoch_us(called_at) - {period.since // 1000}) // {DAY // 1000} AS day_number
                FROM {snapshot.entries(where, period)} WHERE {is_of_currency}"""
            for side, period in enumerate((before, after))
        ]
        self._rows = f"({' UNION ALL '.join(sides)})"

    def _kept_values(self, dimension: str, min_cost: int) -> str | None:
        """The SQL for a dimension without its small values, or None if it tells no calls apart."""
        column = self._snapshot.column(dimension)
        if dimension in ALWAYS_WHOLE:
            return column
        if self._has_one_value(column):
            return None
        sums = f"SELECT {column} AS value, sum(cost_nanos) AS cost FROM {self._rows} GROUP BY 1 HAVING sum(sign) > 0"
        ((count, large),) = self._snapshot.duck.run(f"SELECT count(*), list(value) FILTER (cost >= {min_cost}) FROM ({sums})")
        if count < 2 or not large:
            return None
        return column if len(large) == count else f"if({column} IN ({literals(large)}), {column}, NULL)"

    def _has_one_value(self, column: str) -> bool:
        """Most dimensions are not in use. The files' statistics show that without a scan."""
        duck = self._snapshot.duck
        first = duck.run(f"SELECT {column} FROM {self._rows} LIMIT 1")
        return not first or not duck.run(f"SELECT 1 FROM {self._rows} WHERE {column} <> {literal(first[0][0])} LIMIT 1")

    def cells(self, dimensions: Sequence[str], min_cost: int) -> list[Cell]:
        columns = {name: column for name in dimensions if (column := self._kept_values(name, min_cost))}
        sums = ", ".join(f"coalesce(sum({name}), 0)" for name in SUMMED)
        query = f"SELECT side, {', '.join(columns.values())}, {sums} FROM {self._rows} GROUP BY ALL"
        cells: dict[tuple[str | None, ...], Cell] = {}
        for side, *row in self._snapshot.duck.stream(query):
            values = tuple(row[: len(columns)])
            cell = cells.setdefault(values, Cell(dict(zip(columns, values, strict=True)), Sums(), Sums()))
            (cell.after if side else cell.before).add(Sums(*row[len(columns) :]))
        return list(cells.values())

    def _condition(self, combination: Combination) -> str:
        return " AND ".join(["true", *(f"{self._snapshot.column(name)} = {literal(one)}" for name, one in combination.items())])

    def labels_of(self, run_id: str) -> dict[str, str]:
        """The tenant and the agent of a run, where it has just one."""
        query = f"SELECT tenant, agent FROM {self._rows} WHERE run_id = {literal(run_id)} GROUP BY ALL HAVING sum(sign) > 0"
        columns = zip(("tenant", "agent"), zip(*self._snapshot.duck.run(query), strict=True), strict=True)
        return {name: values[0] for name, values in columns if len(set(values)) == 1}

    def runs(self, combination: Combination, without: Sequence[Combination], calls: int) -> tuple[Runs, Runs]:
        """Before and after. `calls` is how many there are, from which it decides whether to take a sample."""
        conditions = [self._condition(combination), *(f"NOT ({self._condition(other)})" for other in without)]
        if calls > MAX_SAMPLED_CALLS:
            conditions.append(f"hash(run_id) % {calls // MAX_SAMPLED_CALLS + 1} = 0")
        query = f"""
            WITH runs AS MATERIALIZED (
                SELECT side, run_id, sum(cost_nanos) AS cost, sum(calls) AS calls, min(day_number) AS day_number,
                    min(hash(if(session = '{UNKNOWN}', run_id, session), epoch_us(called_at) // {HOUR // 1000})) AS sitting
                FROM {self._rows} WHERE {" AND ".join(conditions)} GROUP BY side, run_id HAVING sum(sign) > 0),
            costs AS (
                SELECT side, count(*) AS number, avg(cost) AS mean, coalesce(var_samp(cost), 0) AS variance,
                    max((cost, run_id, calls)) AS top
                FROM runs GROUP BY side),
            bursts AS (
                SELECT side, sum(size * size) / sum(size) AS burst
                FROM (SELECT side, count(*) AS size FROM runs GROUP BY side, sitting) GROUP BY side),
            days AS (
                SELECT side, list(size) AS by_day
                FROM (SELECT side, count(*) AS size FROM runs GROUP BY side, day_number) GROUP BY side)
            SELECT side, number, mean, variance, burst, by_day, top[2], top[1], top[3]
            FROM costs JOIN bursts USING (side) JOIN days USING (side)"""
        found = {side: Runs(*row) for side, *row in self._snapshot.duck.run(query)}
        return found.get(0, Runs()), found.get(1, Runs())
