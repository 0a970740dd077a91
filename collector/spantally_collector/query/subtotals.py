"""Sums of calls in a form that can be stored, and added to later."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from operator import add

from msgspec import Struct

from spantally.model.call import Call
from spantally.model.sums import Sums, sums_from
from spantally_collector.query.periods import day_of
from spantally_collector.query.source import dimension_of


class Subtotal(Struct, array_like=True, gc=False):
    """Of calls that are alike in some dimensions. A closed month stores these, so the order of the fields is a format."""

    day: date  # the first of the UTC days that it covers
    labels: dict[str, str]
    currency: str
    is_estimated: bool
    figures: list[int]  # as `Sums.values` gives them

    @property
    def sums(self) -> Sums:
        return sums_from(self.figures)


# What entries added to the ledger, by the reason for their parts.
Changes = dict[str, list[Subtotal]]


def subtotal_of(entry: Call, dimensions: Sequence[str], configured: Collection[str]) -> Subtotal:
    labels = {name: entry.dimension(name) if name in configured else dimension_of(entry, name) for name in dimensions}
    figures = [entry.sign * figure for figure in entry.sums().values()]
    return Subtotal(day_of(entry.at), labels, entry.terms.currency, entry.terms.estimated, figures)


def merged(subtotals: Iterable[Subtotal]) -> list[Subtotal]:
    """Adds up those that are alike, and drops those that come to nothing. All must have their labels in one order."""
    found: dict[tuple[object, ...], Subtotal] = {}
    for part in subtotals:
        key = (part.day, part.currency, part.is_estimated, *part.labels.values())
        if known := found.get(key):
            part = Subtotal(part.day, part.labels, part.currency, part.is_estimated, list(map(add, known.figures, part.figures)))
        found[key] = part
    return [part for part in found.values() if any(part.figures)]
