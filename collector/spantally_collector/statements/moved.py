"""Tells the reader of a report that the ledger no longer agrees with a closed month's statement."""

from collections import Counter
from collections.abc import Iterator

from spantally_collector.query.periods import Period
from spantally_collector.query.source import Source
from spantally_collector.statements.adjustments import REASONS, reason_for
from spantally_collector.statements.rounding import as_decimal, in_minor_units
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.statements import Closing, kept_changes, read_closings


def _changes(source: Source, ledger: Ledger, closing: Closing) -> Iterator[tuple[str, str, int]]:
    """Each with its reason, currency and cost. By the statement's dimensions, so that a move between its rows shows."""
    for reason, found in source.changes(closing.by, [], closing.period, closing.position):
        yield reason, found.currency, found.sums.cost
    for changes in kept_changes(ledger.tables, closing, closing.position):
        yield from ((reason, part.currency, part.sums.cost) for reason, subtotals in changes.items() for part in subtotals)


def moved_months(source: Source, ledger: Ledger, period: Period) -> Iterator[str]:
    """A sentence for each closed month in a period that has changed."""
    for closing in read_closings(ledger.tables):
        if closing.reopened or closing.period.until <= period.since or period.until <= closing.period.since:
            continue
        costs, reasons = Counter[str](), set[str]()
        for reason, currency, cost in _changes(source, ledger, closing):
            costs[currency] += cost
            reasons.add(reason_for(reason))
        if reasons:
            amounts = (f"{as_decimal(in_minor_units(cost, unit), unit):+,f} {unit}" for unit, cost in sorted(costs.items()))
            yield (
                f"{closing.month} is closed, and has moved since ({', '.join(sorted(reasons, key=REASONS.index))}): "
                f"{' and '.join(amounts)} in all. Its statement stays as it was, and a later month's has the adjustments."
            )
