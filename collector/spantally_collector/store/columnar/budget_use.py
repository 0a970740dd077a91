"""The query behind the list of who has used most of a budget."""

from collections.abc import Sequence
from typing import NamedTuple

from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.columnar.columns import literal
from spantally_collector.store.columnar.snapshot import Snapshot


class Spender(NamedTuple):
    value: str
    used: int
    last_call: int


class Use(NamedTuple):
    highest: list[Spender]
    reached: list[int]  # for each mark, how many values have used that much


def use_of(
    snapshot: Snapshot,
    dimension: str,
    currency: str | None,
    where: Sequence[Filter],
    period: Period,
    marks: Sequence[int],
    top: int,
) -> Use:
    """In billionths of a currency, or else in tokens."""
    measure = "input_tokens + output_tokens"
    if currency:
        measure = "cost_nanos" if snapshot.currencies == {currency} else f"if(currency = {literal(currency)}, cost_nanos, 0)"
    column, entries = snapshot.column(dimension), snapshot.entries(where, period)
    # Millions of runs are summed twice as fast by their ids' hashes.
    each = f"SELECT hash({column}) AS digest, sum({measure}) AS used FROM {entries} GROUP BY 1"
    counts = ", ".join(f"count(*) FILTER (used >= {mark})" for mark in marks)
    ((digests, *reached),) = snapshot.duck.run(f"SELECT max_by(digest, used, {top}), {counts} FROM ({each}) WHERE used > 0")
    if not digests:
        return Use([], reached)
    calls = f"""SELECT {column} AS value, called_at, sum({measure}) AS used, sum(sign) AS remaining
                FROM {entries} WHERE hash({column}) IN ({", ".join(map(str, digests))}) GROUP BY ALL"""
    last_call = "epoch_us(max(called_at) FILTER (remaining > 0)) * 1000"
    query = f"SELECT value, sum(used), {last_call} FROM ({calls}) GROUP BY 1 ORDER BY 2 DESC, 1"
    return Use([Spender(*row) for row in snapshot.duck.run(query)], reached)
