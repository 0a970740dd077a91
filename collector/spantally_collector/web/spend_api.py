"""The answers behind the page's figures, tables and charts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import tzinfo
from decimal import Decimal
from itertools import islice
from typing import Final

from spantally.model.times import DAY
from spantally_collector.errors import UserError
from spantally_collector.query.periods import FOREVER, UNITS, Period, around
from spantally_collector.query.source import Filter
from spantally_collector.reports.totals import Query, Row
from spantally_collector.web.ranges import range_within

MAX_SERIES: Final = 5
MAX_BARS: Final = 400
MAX_LENGTHS: Final = {"hour": 3 * DAY, "day": 100 * DAY, "week": 400 * DAY, "month": FOREVER}

# Gives a query's rows as this reader may see them, or only so many of the costliest.
Read = Callable[[Query, int | None], list[Row]]


def _key(row: Row, query: Query) -> tuple[object, ...]:
    return tuple(row[name] for name in (*query.by, "currency"))


def _add_earlier(rows: list[Row], query: Query, earlier: Period, read: Read) -> None:
    same_groups = [Filter(name, {str(row[name]) for row in rows}) for name in query.by]
    found = read(replace(query, where=[*query.where, *same_groups], period=earlier), None) if rows else []
    by_key = {_key(row, query): row for row in found}
    for row in rows:
        row["earlier"] = by_key.get(_key(row, query))


def breakdown(read: Read, query: Query, top: int, earlier: Period | None) -> Row:
    """The costliest rows, and the totals of all. Hours, days, weeks and months have no counterpart in an earlier period."""
    whole = replace(query, by=[])
    totals = read(whole, None)
    rows = read(query, top) if query.by and totals else []
    units = [unit for unit in UNITS if unit in query.by]
    for row in rows if units else ():
        row["range"] = range_within(str(row[units[0]]), query.period, query.zone)
    if earlier and not units:
        _add_earlier(rows, query, earlier, read)
    return {
        "by": query.by,
        "per": query.per,
        "rows": rows,
        "totals": totals,
        "earlier_totals": earlier and read(replace(whole, period=earlier), None),
    }


def _steps(period: Period, unit: str, zone: tzinfo) -> Iterator[str]:
    at = period.since
    while at < period.until:
        name, step = around(at, unit, zone)
        yield name
        at = step.until


def _amount(row: Row) -> Decimal:
    return Decimal(str(row.get("cost", row.get("price"))))


def timeline(read: Read, query: Query, days: list[int]) -> list[Row]:
    """For each currency, bars that are divided among a dimension's largest values. `days` are the UTC days that have calls."""
    if len(query.by) > 1 or not set(UNITS).isdisjoint(query.by):
        raise UserError("A timeline is by one dimension, or by none. It chooses its own unit of time.")
    if not days:
        return []
    period = query.period
    shown = Period(period.since or days[0] * DAY, period.until if period.until < FOREVER else (days[-1] + 1) * DAY)
    unit = next(unit for unit, length in MAX_LENGTHS.items() if shown.until - shown.since <= length)
    sums: dict[str, dict[str, Decimal]] = defaultdict(dict)
    for row in read(replace(query, by=[unit]), None):
        sums[str(row["currency"])][str(row[unit])] = _amount(row)
    steps = list(islice(_steps(shown, unit, query.zone), MAX_BARS + 1))
    charts: list[Row] = []
    for currency, amounts in sums.items():
        own = replace(query, where=[*query.where, Filter("currency", [currency])])
        series, parts = _series(read, own, unit)
        bars = [
            {
                "name": name,
                "range": range_within(name, period, query.zone),
                "amount": f"{amounts.get(name, 0):f}",
                "parts": [f"{parts.get((name, value), 0):f}" for value in series],
            }
            for name in (steps if len(steps) <= MAX_BARS else amounts)
        ]
        charts.append({"currency": currency, "unit": unit, "by": query.by, "series": series, "bars": bars})
    return charts


def _series(read: Read, query: Query, unit: str) -> tuple[list[str], dict[tuple[str, str], Decimal]]:
    if not query.by:
        return [], {}
    (dimension,) = query.by
    series = [str(row[dimension]) for row in read(query, MAX_SERIES)]
    rows = read(replace(query, by=[unit, dimension], where=[*query.where, Filter(dimension, series)]), None)
    return series, {(str(row[unit]), str(row[dimension])): _amount(row) for row in rows}
