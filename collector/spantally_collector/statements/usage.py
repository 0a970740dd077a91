"""Sums a month's calls, as finely as its terms need and no further."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import pairwise

from msgspec.structs import replace

from spantally_collector.query.conditions import dimensions_in
from spantally_collector.query.periods import Period, start_of
from spantally_collector.query.source import Slice, Source
from spantally_collector.query.subtotals import Changes, Subtotal, merged
from spantally_collector.statements.model import BILLED_BY, Month, Terms


def dimensions_for(terms: Terms, has_bills: bool) -> list[str]:
    names = [*terms.by, "provider", *(BILLED_BY if has_bills else ()), *dimensions_in([*terms.fixed_costs, *terms.selling])]
    names += [cost.seat_of for cost in terms.fixed_costs if cost.per_seat is not None]
    names += ["model" for cost in terms.fixed_costs if cost.spread_by == "list_cost"]
    return list(dict.fromkeys(names))


def _first_days(month: Month, terms: Terms) -> list[date]:
    """The month's, and each on which a fixed cost, a selling price or an exchange rate begins or ends."""
    days = [day for rule in (*terms.fixed_costs, *terms.selling) for day in (rule.since, rule.until)]
    days += [rate.since for rate in terms.exchange_rates]
    return sorted({month.first_day, *(day for day in days if day and month.first_day < day < month.next_first_day)})


def _pieces(month: Month, terms: Terms) -> Iterator[tuple[date, Period]]:
    for first, following in pairwise([*_first_days(month, terms), month.next_first_day]):
        yield first, Period(start_of(first), start_of(following))


def _subtotal(day: date, dimensions: Sequence[str], part: Slice) -> Subtotal:
    return Subtotal(day, dict(zip(dimensions, part.values, strict=True)), part.currency, part.estimated, part.sums.values())


def read_usage(source: Source, month: Month, terms: Terms, dimensions: Sequence[str]) -> list[Subtotal]:
    pieces = _pieces(month, terms)
    return merged(_subtotal(day, dimensions, part) for day, period in pieces for part in source.slices(dimensions, [], period))


def read_changes(source: Source, month: Month, terms: Terms, dimensions: Sequence[str], after: int) -> Changes:
    changes: Changes = {}
    for day, period in _pieces(month, terms):
        for reason, part in source.changes(dimensions, [], period, after):
            changes.setdefault(reason, []).append(_subtotal(day, dimensions, part))
    return changes


def with_changes(usage: Iterable[Subtotal], changes: Iterable[Subtotal], month: Month, terms: Terms) -> list[Subtotal]:
    firsts = _first_days(month, terms)
    return merged([*usage, *(replace(part, day=firsts[bisect_right(firsts, part.day) - 1]) for part in changes)])
