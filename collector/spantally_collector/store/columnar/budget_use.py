"""The query behind the list of who has used most of a budget."""

from collections.abc import Sequence
from typing import NamedTuple

from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.columnar.columns import literal
from spantally_collector.store.columnar.snapshot import Snapshot


class Use(NamedTuple):
    highest: list[tuple[str, int]]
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
    each = (
        f"SELECT {snapshot.column(dimension)} AS value, sum({measure}) AS used FROM {snapshot.entries(where, period)} GROUP BY 1"
    )
    counts = ", ".join(f"count(*) FILTER (used >= {mark})" for mark in marks)
    query = f"SELECT max_by((value, used), used, {top}), {counts} FROM ({each}) WHERE used > 0"
    ((highest, *reached),) = snapshot.duck.run(query)
    return Use(sorted(highest or [], key=lambda pair: (-pair[1], pair[0])), reached)
