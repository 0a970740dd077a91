"""The queries behind a chart. They read only the cost, and so take a fraction of a report's time."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from spantally_collector.query.filters import OPAQUE_IDS
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter, Ranking, Side
from spantally_collector.store.columnar.calendar import Calendar
from spantally_collector.store.columnar.columns import literals
from spantally_collector.store.columnar.slicing import Ranker
from spantally_collector.store.columnar.snapshot import Snapshot


class Segment(NamedTuple):
    currency: str
    time: str  # the name of an hour, day, week or month
    value: str | None  # None for all but the largest values
    nanos: int


def segments(
    snapshot: Snapshot, unit: str, dimension: str | None, where: Sequence[Filter], period: Period, zone: tzinfo, largest: int
) -> list[Segment]:
    calendar, sums = Calendar(snapshot, Ranking([unit], where, [Side(period)], zone)), snapshot.duck.new_name()
    value = snapshot.column(dimension) if dimension else "NULL::VARCHAR"
    if dimension in OPAQUE_IDS:  # there are too many to sum each by time
        costliest, _ = Ranker(snapshot, Ranking([dimension], where, [Side(period)])).leaders(largest)
        value = f"if({value} IN ({literals(id_ for id_, _ in costliest) or 'NULL'}), {value}, NULL)"
    snapshot.duck.run(
        f"""CREATE TABLE {sums} AS SELECT currency, {unit}_start AS start, {value} AS value, sum(cost_nanos) AS cost
            FROM {calendar.joined(snapshot.entries(where, period))} GROUP BY ALL HAVING sum(sign) > 0"""
    )
    leaders = f"""SELECT currency, unnest(min_by(value, (-cost, value), {largest})) AS leader
                  FROM (SELECT currency, value, sum(cost) AS cost FROM {sums} WHERE value IS NOT NULL GROUP BY ALL)
                  GROUP BY currency"""
    named = f"{sums} LEFT JOIN ({leaders}) AS leaders ON leaders.currency = {sums}.currency AND leader = value"
    rows = snapshot.duck.run(f"SELECT {sums}.currency, start, leader, sum(cost) FROM {named} GROUP BY ALL")
    return [Segment(currency, calendar.named([start])[0], leader, cost) for currency, start, leader, cost in rows]


def extent(snapshot: Snapshot, where: Sequence[Filter], period: Period) -> Period | None:
    """From the first entry to the last."""
    times = f"SELECT epoch_us(min(called_at)), epoch_us(max(called_at)) FROM {snapshot.entries(where, period)}"
    ((first, last),) = snapshot.duck.run(times)
    return None if first is None else Period(first * 1000, (last + 1) * 1000)
