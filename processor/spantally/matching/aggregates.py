"""Decides what an aggregate adds to the calls. It counts only for spend that no call shows.

Calls account for an aggregate if they lie below it, or may do so through a missing span, or lie in other runs and share its
declared run id, or its session and its time. Of nested aggregates the innermost count, so they are decided from the inside out.
"""

from typing import Final

from msgspec.structs import replace
from mypy_extensions import trait

from spantally.matching.merge import MergedCall
from spantally.matching.rules import COUNTS_REACH, EVENT_SLACK, SECOND, differ, is_momentary, overlap, same_output
from spantally.matching.views import MAX_NESTING, ResolvedView
from spantally.model.call import AGGREGATE, MODEL_CALL, UNEXPLAINED, Call
from spantally.model.record import RESTATED, TRUSTED_TOTAL, Labels
from spantally.model.route import UNPRICED, Claim
from spantally.model.usage import Usage, added, beyond, has_fallen

LOOK_BACK: Final = 3600 * SECOND  # from an aggregate that has no interval of its own
LONGEST: Final = 86_400 * SECOND


@trait
class Surroundings:
    """What lies around an aggregate, but for what is below it."""

    def calls_in_run(self, total: ResolvedView, since: int, until: int) -> list[Call]:
        """At least those that ended between these times."""
        raise NotImplementedError

    def calls_in_thread(self, total: ResolvedView, since: int, until: int) -> list[Call]:
        """Likewise, of any run."""
        raise NotImplementedError

    def views_of(self, call: Call, run: bytes) -> list[ResolvedView]:
        raise NotImplementedError

    def total_before(self, total: ResolvedView) -> ResolvedView | None:
        raise NotImplementedError


def thread_of(labels: Labels) -> str | None:
    """What ties runs together when their traces do not."""
    return labels.get("run_id") or labels.get("session")


def is_priced(call: Call) -> bool:
    return call.claim is not None or (call.usage is not None and call.terms.provenance != UNPRICED)


def mark_below(call: Call, view: ResolvedView) -> None:
    """Tells all that lie above one of a call's views. Far up a deep chain, one call with usage says enough."""
    holder, steps = view.holder, 0
    while holder is not None:
        below = holder.calls_below
        if below is None:
            holder.calls_below = [call]
        elif below[-1] is call or (steps >= MAX_NESTING and (call.usage is None or below[-1].usage is not None)):
            return
        else:
            below.append(call)
        holder, steps = holder.holder, steps + 1


def decide(total: ResolvedView, surroundings: Surroundings) -> MergedCall | None:
    """None if calls show all that it does."""
    if total.record.flags & RESTATED:
        return _as_restated(total)
    below = total.calls_below or []
    is_trusted = total.record.flags & TRUSTED_TOTAL != 0
    shown, has_usage, has_price = 0, False, total.claim is None
    for call in below:
        if call.usage is not None:
            shown += call.usage.input or 0
            has_usage = True
        has_price = has_price or is_priced(call)
    is_explained = total.view.running or total.is_partly_read or _input(total.usage) <= shown
    if has_usage and has_price and is_explained and not is_trusted:
        return None

    row = MergedCall(total)
    row.kind, row.ids = AGGREGATE, ()
    if total.view.running:
        _keep_growth(row, surroundings.total_before(total))
    calls = list(dict.fromkeys(below + _beside(total, row.usage, surroundings)))
    elsewhere = _elsewhere(total, row.usage, surroundings)
    if any(call.usage is not None for call in calls):
        return _remainder(row, calls, elsewhere, is_trusted)
    answered = [call for call in below if not call.failed]
    if below and not answered and not is_trusted and not total.view.running and _repeats_earlier_runs(total, below):
        row.kind, row.requests = UNEXPLAINED, 0
        return row
    if not answered and elsewhere and sum([_input(call.usage) for call in elsewhere]) >= _input(row.usage):
        return None
    if any(map(is_priced, calls)):
        row.claim = None
    if answered:
        _complete(row, answered)
    return row if row.usage is not None or _amount(row.claim) else None


def _repeats_earlier_runs(total: ResolvedView, failures: list[Call]) -> bool:
    """Its emitter shows its calls, and shows that none was answered, so its counts can only be those of an agent's past."""
    is_own = all(total.view.emitter in call.emitters.split(" + ") for call in failures)
    return is_own and total.is_failed() and total.usage is not None


def _as_restated(total: ResolvedView) -> MergedCall | None:
    """It is what an aggregate added to calls that were counted already, or a running total for the next to grow from."""
    if total.view.running:
        return None
    row = MergedCall(total)
    row.kind, row.requests = AGGREGATE, 0
    return row


def _input(usage: Usage | None) -> int:
    return 0 if usage is None else usage.input or 0


def _amount(claim: Claim | None) -> int:
    return 0 if claim is None else claim.amount


def _keep_growth(row: MergedCall, before: ResolvedView | None) -> None:
    """A total that fell has started afresh."""
    if before is None:
        return
    if row.usage is not None and before.usage is not None:
        if has_fallen(row.usage, before.usage):
            return
        row.usage = beyond(row.usage, before.usage)
    claim, earlier = row.claim, before.claim
    if claim is not None and earlier is not None and claim.currency == earlier.currency and claim.amount >= earlier.amount:
        row.claim = replace(claim, amount=claim.amount - earlier.amount)


def _complete(row: MergedCall, calls: list[Call]) -> None:
    """It adds to calls that are counted already, and takes their model if it names none."""
    row.requests = 0
    if row.route.model is None and len({call.terms.route for call in calls}) == 1:
        row.route = calls[0].terms.route


def _remainder(row: MergedCall, calls: list[Call], elsewhere: list[Call], is_trusted: bool) -> MergedCall | None:
    shown = Usage()
    for call in calls + elsewhere:
        if call.usage is not None:
            shown = added(shown, call.usage)
    rest = None if row.usage is None else beyond(row.usage, shown)
    claim, has_price = row.claim, any(map(is_priced, calls))
    if not has_price and _amount(claim):
        row.usage, row.requests = rest if is_trusted else None, 0
        return row
    if rest is None or not (is_trusted or rest.input):
        return None
    _complete(row, [call for call in calls if call.usage is not None])
    row.usage, row.claim = rest, None
    if not is_trusted:
        row.kind = UNEXPLAINED
    elif claim is not None and all(call.terms.currency == claim.currency for call in calls):
        row.claim = replace(claim, amount=max(0, claim.amount - sum([call.cost for call in calls])))
    return row


def window(total: ResolvedView, looks_back: bool) -> tuple[int, int]:
    """When the calls that it sums can have ended."""
    record = total.record
    since = max(record.start, record.end - LONGEST)
    return since - LOOK_BACK if looks_back else since, record.end + EVENT_SLACK


def _elsewhere(total: ResolvedView, usage: Usage | None, surroundings: Surroundings) -> list[Call]:
    """The calls of other runs and other emitters that it may be summing."""
    if thread_of(total.labels) is None:
        return []
    since, until = window(total, usage is None)
    return [
        call
        for call in surroundings.calls_in_thread(total, since, until)
        if call.kind == MODEL_CALL
        and call.usage is not None
        and total.record.run not in (call.view_runs or [call.run])
        and call.emitters != total.view.emitter
        and not differ(call.labels.get("tenant"), total.labels.get("tenant"))
        and ("run_id" in total.labels or since < call.at <= until)
    ]


def _latest_first(call: Call) -> tuple[int, list[bytes]]:
    return -call.at, call.views


def _beside(total: ResolvedView, usage: Usage | None, surroundings: Surroundings) -> list[Call]:
    """The calls of its run that are not known to lie below it, but that it must be summing."""
    record, is_point = total.record, total.is_event() or total.is_instant()
    since, until = window(total, is_point)
    during: list[Call] = []
    twins: list[Call] = []
    may_echo = not total.calls_below and (not total.has_model() or is_momentary(record))
    for call in surroundings.calls_in_run(total, min(since, record.end - COUNTS_REACH) if may_echo else since, until):
        if call.kind == MODEL_CALL:
            if may_echo and _equal(call.usage, usage) and _is_just_after(total, call, surroundings):
                twins.append(call)
            if since < call.at <= until and (call.usage is not None or call.claim is not None):
                slack = EVENT_SLACK if is_point else 0
                views = surroundings.views_of(call, record.run)
                if is_point or any(overlap(view.record, record, EVENT_SLACK if view.is_event() else slack) for view in views):
                    during.append(call)
        elif call.emitters != total.view.emitter and _equal(call.usage, usage):
            views = surroundings.views_of(call, record.run)
            if any(overlap(view.record, record, EVENT_SLACK if is_point or view.is_event() else 0) for view in views):
                twins.append(call)
    during.sort(key=_latest_first)
    # An event has no interval, so it is the sum of the latest calls if it is the sum of any.
    shown = 0
    for count, call in enumerate(during, 1):
        shown += _input(call.usage)
        if usage is not None and shown == usage.input:
            return during[:count]
    return twins or [call for call in during if _equal(call.usage, usage) or _may_be_below(call, total, surroundings)]


def _is_just_after(total: ResolvedView, call: Call, surroundings: Surroundings) -> bool:
    record = total.record
    are_siblings = any(view.record.parent == record.parent for view in surroundings.views_of(call, record.run))
    return are_siblings and 0 <= record.end - call.at <= COUNTS_REACH


def _equal(one: Usage | None, other: Usage | None) -> bool:
    return one is not None and other is not None and one.input == other.input and same_output(one, other)


def _may_be_below(call: Call, total: ResolvedView, surroundings: Surroundings) -> bool:
    """Its parent was filtered out, or it never had one. A chain that breaks where the aggregate's does runs beside it."""
    views = surroundings.views_of(call, total.record.run)
    return all(not view.record.parent or view.above.missing not in (b"", total.above.missing) for view in views)
