"""The answer behind the page's figures and tables."""

from collections.abc import Callable
from dataclasses import replace

from spantally_collector.query.periods import UNITS, Period
from spantally_collector.query.source import Filter
from spantally_collector.reports.totals import Query, Row
from spantally_collector.web.ranges import range_within

# Gives a query's rows as this reader may see them, or only so many of the costliest.
Read = Callable[[Query, int | None], list[Row]]


def _key(row: Row, query: Query) -> tuple[object, ...]:
    return tuple(row[name] for name in (*query.by, "currency"))


def _as_text(value: object) -> str:
    """The field `estimated` is a boolean, even in a row that is grouped by it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _add_earlier(rows: list[Row], query: Query, earlier: Period, read: Read) -> None:
    same_groups = [Filter(name, {_as_text(row[name]) for row in rows}) for name in query.by]
    found = read(replace(query, where=[*query.where, *same_groups], period=earlier), None) if rows else []
    by_key = {_key(row, query): row for row in found}
    for row in rows:
        row["earlier"] = by_key.get(_key(row, query))


def breakdown(read: Read, query: Query, top: int, earlier: Period | None) -> Row:
    """The costliest rows, and the totals of all. Hours, days, weeks and months have no counterpart in an earlier period."""
    whole = replace(query, by=[])
    rows = read(query, top) if query.by else []
    totals = read(whole, None)  # after the rows, whose sums it can then use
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
