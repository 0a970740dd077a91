"""Decides which aggregates count. One counts only for spend that no call shows."""

from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate

from msgspec.structs import astuple, replace

from spantally.attribution import Ancestry
from spantally.matching.merge import Draft, alone, view_of
from spantally.matching.predicates import EVENT_SLACK, equal_counts, is_instant, overlap
from spantally.model.record import Record, View
from spantally.model.usage import Usage

# In a run with more, aggregates are compared only with the calls below them.
MOST_COMPARISONS = 1_000_000


def growth(total: View, before: View | None) -> View:
    """What a running total has gained. One that fell has started afresh."""
    if before is None:
        return total
    usage, claim = total.usage, total.claim
    if usage and before.usage:
        counts = [now and now - (then or 0) for now, then in zip(astuple(usage)[:5], astuple(before.usage)[:5], strict=True)]
        if any(count and count < 0 for count in counts):
            return total
        earlier = before.usage.details or {}
        details = {name: gain for name, count in (usage.details or {}).items() if (gain := count - earlier.get(name, 0)) > 0}
        usage = replace(Usage(*counts), details=details or None) if any(counts) else None
    if claim and before.claim and claim.currency == before.claim.currency and claim.amount >= before.claim.amount:
        claim = replace(claim, amount=claim.amount - before.claim.amount)
    return replace(total, usage=usage, claim=claim)


def uncovered(
    aggregates: list[Record], calls: list[Draft], ancestry: Ancestry, is_priced: Callable[[Draft], bool]
) -> list[Draft]:
    """The aggregates that add tokens, or only a cost, to a run's calls. Of nested ones, the innermost count."""
    with_usage: set[bytes] = set()
    with_price: set[bytes] = set()
    _mark([call for call in calls if call.usage], with_usage, ancestry)
    left = [record for record in aggregates if record.id not in with_usage or view_of(record).claim]
    if left:
        _mark(list(filter(is_priced, calls)), with_price, ancestry)
        left = [record for record in left if record.id not in with_usage or record.id not in with_price]
    if not left:
        return []

    bare: dict[bytes, list[Draft]] = defaultdict(list)  # the calls without usage that are directly below each
    for call in calls:
        if not call.usage and (holder := call.lines[0].holder):
            bare[holder.id].append(call)
    others = [call for call in calls if call.usage or call.claim] if len(left) * len(calls) <= MOST_COMPARISONS else []
    counted: list[Draft] = []
    for record in _innermost_first(left, ancestry):
        draft = alone(record, [ancestry.above(record)], ancestry.labels([record]))
        beside = _accounting_for(draft, others, counted[-100:], ancestry)
        if record.id in with_usage or any(call.usage for call in beside):
            draft.usage, draft.requests = None, 0
        if record.id in with_price or any(map(is_priced, beside)):
            draft.claim = None
        if not draft.usage and not (draft.claim and draft.claim.amount):
            continue
        if answered := [call for call in bare.get(record.id, ()) if not call.failed]:
            draft.requests = 0
            if not draft.route.model and len({call.route for call in answered}) == 1:
                draft.route = answered[0].route
        counted.append(draft)
        if draft.usage:
            _mark([draft], with_usage, ancestry)
        if is_priced(draft):
            _mark([draft], with_price, ancestry)
    return counted


def _mark(calls: list[Draft], marked: set[bytes], ancestry: Ancestry) -> None:
    """Adds all that these calls lie below."""
    for call in calls:
        for line in call.lines:
            holder = line.holder
            while holder is not None and holder.id not in marked:
                marked.add(holder.id)
                holder = ancestry.above(holder).holder


def _innermost_first(records: list[Record], ancestry: Ancestry) -> list[Record]:
    depths: dict[bytes, int] = {}
    for record in records:
        chain, depth = [record], 0
        for holder in ancestry.holders(record):
            if holder.id in depths:
                depth = depths[holder.id]
                break
            chain.append(holder)
        depths |= {link.id: depth + steps for steps, link in enumerate(reversed(chain), 1)}
    return sorted(records, key=lambda record: (-depths[record.id], record.end, record.id))


def _accounting_for(total: Draft, calls: list[Draft], counted: list[Draft], ancestry: Ancestry) -> list[Draft]:
    """The calls that are not known to lie below an aggregate, but that it must be summing."""
    record = total.views[0]
    twins = [
        other
        for other in counted
        if other.emitters != total.emitters and overlap(other.views[0], record) and equal_counts(other.usage, total.usage)
    ]
    has_no_interval = is_instant(record)
    during = sorted(
        (call for call in calls if call.end <= record.end + EVENT_SLACK and (has_no_interval or overlap(call.views[0], record))),
        key=lambda call: (-call.end, call.ids),
    )
    # An event has no interval, so it is the sum of the latest calls if it is the sum of any.
    sums = list(accumulate((call.usage and call.usage.input) or 0 for call in during))
    if total.usage and total.usage.input in sums:
        return during[: sums.index(total.usage.input or 0) + 1]
    return twins or [call for call in during if equal_counts(call.usage, total.usage) or _may_be_below(call, record, ancestry)]


def _may_be_below(call: Draft, aggregate: Record, ancestry: Ancestry) -> bool:
    """Its parent was filtered out, or it never had one. A chain that breaks where the aggregate's does runs beside it."""
    gap = ancestry.above(aggregate).missing
    return all(not view.parent or ancestry.above(view).missing not in (b"", gap) for view in call.views)
