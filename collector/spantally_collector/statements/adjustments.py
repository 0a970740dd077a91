"""What has changed in a closed month, as lines for the first open month after it.

The closed month is allocated again under its own terms, with one reason's changes after another. So the adjustments to a bill add
up to zero, and today's config has no say in them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Final

import msgspec

from spantally.model.part import RELABEL, REPRICE
from spantally.prices import Pricer
from spantally_collector.query.source import Source
from spantally_collector.query.subtotals import Changes, Subtotal, merged
from spantally_collector.statements.allocation import allocate
from spantally_collector.statements.lines import lines_between
from spantally_collector.statements.model import Line, Month, Terms
from spantally_collector.statements.usage import read_changes, with_changes
from spantally_collector.store import statements as stored
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.statements import Closing

LATE: Final = "late records"
REASONS: Final = (LATE, REPRICE, RELABEL)
Carried = dict[int, list[Subtotal]]  # by closing


def reason_for(part_reason: str) -> str:
    return part_reason if part_reason in REASONS else LATE


def _by_reason(found: Iterable[Changes]) -> Changes:
    joined: Changes = defaultdict(list)
    for changes in found:
        for reason, subtotals in changes.items():
            joined[reason_for(reason)] += subtotals
    return {reason: subtotals for reason in REASONS if (subtotals := merged(joined[reason]))}


def carriers_of(closing: Closing, standing: Sequence[Closing]) -> list[Closing]:
    """The closed months that have taken its adjustments so far."""
    return [later for later in standing if closing.id in later.carries]


def _terms_of(ledger: Ledger, closing: Closing, pricer: Pricer) -> Terms:
    """A late call may be in a currency that the month had no rate for."""
    terms = Terms.model_validate_json(stored.read_content(ledger.tables, closing, "terms"))
    pairs = [{rate.base, rate.quote} for rate in terms.exchange_rates]
    added = [rate for rate in pricer.settings.exchange_rates if {rate.base, rate.quote} not in pairs]
    return terms.model_copy(update={"exchange_rates": [*terms.exchange_rates, *added]})


def adjustments_for(
    source: Source, ledger: Ledger, closing: Closing, standing: Sequence[Closing], pricer: Pricer
) -> tuple[list[Line], list[Subtotal]]:
    """Those that no closed month has taken yet, and the changes that they stand for."""
    tables, carriers = ledger.tables, carriers_of(closing, standing)
    month, terms = Month(closing.month, closing.period), _terms_of(ledger, closing, pricer)
    position = max(found.position for found in (closing, *carriers))
    in_log = read_changes(source, month, terms, closing.dimensions, position)
    changes = _by_reason([*stored.kept_changes(tables, closing, position), in_log])
    if not changes:
        return [], []
    usage = msgspec.json.decode(stored.read_content(tables, closing, "usage"), type=list[Subtotal])
    carried = (msgspec.json.decode(stored.read_content(tables, later, "carried"), type=Carried) for later in carriers)
    usage = with_changes(usage, (part for found in carried for part in found.get(closing.id, ())), month, terms)
    lines, before = [], allocate(usage, terms, month, pricer)
    for reason, subtotals in changes.items():
        usage = with_changes(usage, subtotals, month, terms)
        after = allocate(usage, terms, month, pricer)
        for line in lines_between(before, after, terms.by):
            line.for_month, line.reason = closing.month, reason
            lines.append(line)
        before = after
    return lines, with_changes((), (part for subtotals in changes.values() for part in subtotals), month, terms)
