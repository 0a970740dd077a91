"""The answer behind the page's charts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import tzinfo
from decimal import Decimal
from itertools import islice
from typing import Final

from spantally.model.times import DAY
from spantally.prices import from_nanos, to_nanos
from spantally_collector.errors import UserError
from spantally_collector.query.periods import FOREVER, UNITS, Period, around
from spantally_collector.query.source import Filter
from spantally_collector.reports.totals import Query, Row
from spantally_collector.store.columnar.snapshot import Snapshot
from spantally_collector.store.columnar.timeline import Segment, extent, segments
from spantally_collector.web.breakdown_api import Read
from spantally_collector.web.ranges import range_within

MAX_SERIES: Final = 5
MAX_BARS: Final = 400
MAX_LENGTHS: Final = {"hour": 3 * DAY, "day": 100 * DAY, "week": 400 * DAY, "month": FOREVER}


def _steps(period: Period, unit: str, zone: tzinfo) -> Iterator[str]:
    at = period.since
    while at < period.until:
        name, step = around(at, unit, zone)
        yield name
        at = step.until


def _price_segments(read: Read, query: Query, unit: str) -> Iterator[Segment]:
    """Selling prices are not in the ledger, so they come from reports."""

    def of_rows(where: list[Filter], by: Iterable[str] = ()) -> Iterator[Segment]:
        for row in read(replace(query, by=[unit, *by], where=[*query.where, *where]), None):
            value = next((str(row[name]) for name in by), None)
            yield Segment(str(row["currency"]), str(row[unit]), value, to_nanos(Decimal(str(row["price"]))))

    if not query.by:
        yield from of_rows([])
        return
    (dimension,) = query.by
    leaders = {str(row[dimension]) for row in read(query, MAX_SERIES)}
    yield from of_rows([Filter(dimension, leaders)], query.by)
    yield from of_rows([Filter(dimension, leaders, is_wanted=False)])


def _chart(found: list[Segment], steps: list[str], query: Query) -> Row:
    by_value, by_time = Counter[str](), defaultdict[str, Counter[str | None]](Counter)
    for segment in found:
        by_time[segment.time][segment.value] += segment.nanos
        if segment.value is not None:
            by_value[segment.value] += segment.nanos
    series = sorted(by_value, key=lambda value: (-by_value[value], value))
    bars = [
        {
            "name": name,
            "range": range_within(name, query.period, query.zone),
            "amount": f"{from_nanos(by_time[name].total()):f}",
            "parts": [f"{from_nanos(by_time[name][value]):f}" for value in series],
        }
        for name in (steps if len(steps) <= MAX_BARS else sorted(by_time))
    ]
    total = sum(segment.nanos for segment in found)
    return {"amount": f"{from_nanos(total):f}", "by": query.by, "series": series, "bars": bars}


def timeline(snapshot: Snapshot, query: Query, read_prices: Read | None) -> list[Row]:
    """For each currency, bars that are divided among a dimension's largest values. A customer gets prices in place of costs."""
    if len(query.by) > 1 or not set(UNITS).isdisjoint(query.by):
        raise UserError("A timeline is by one dimension, or by none. It chooses its own unit of time.")
    period, dimension = query.period, next(iter(query.by), None)
    shown = period
    if not period.since or period.until == FOREVER:
        if (calls := extent(snapshot, query.where, period)) is None:
            return []
        shown = Period(period.since or calls.since, calls.until if period.until == FOREVER else period.until)
    unit = next(unit for unit, length in MAX_LENGTHS.items() if shown.until - shown.since <= length)
    found: Iterable[Segment]
    if read_prices:
        found = _price_segments(read_prices, query, unit)
    else:
        found = segments(snapshot, unit, dimension, query.where, period, query.zone, MAX_SERIES)
    by_currency: dict[str, list[Segment]] = defaultdict(list)
    for segment in found:
        by_currency[segment.currency].append(segment)
    steps = list(islice(_steps(shown, unit, query.zone), MAX_BARS + 1))
    return [{"currency": currency, "unit": unit, **_chart(some, steps, query)} for currency, some in sorted(by_currency.items())]
