"""When two views are one call: the one table of rules, for views of one run and of two.

One call is often described two or three times, and a real call can sit below another, so neither the innermost nor the outermost
view can simply win. A merge needs evidence, and yields to contradiction. The evidence is, from the strongest to the weakest: a
pointer, a provider's id, a place in the trace, equal counts, and last of all time alone. The weaker it is, the closer two views
must be in time, and views that share no trace must be closer still, since a busy service has many calls that are alike by chance.

The limits on time are set from recorded twins: their ends agree within 20 ms and their starts within 120 ms, and a first call
that loads a library takes a few times that.
"""

import re
from collections.abc import Callable
from typing import Final, final

from spantally.matching.views import MAX_NESTING, ResolvedView
from spantally.model.record import CACHE_UNPROVEN, EVENT, RESTATED, SHOWN_AGAIN, UNTRACED, VOUCHED, Record
from spantally.model.usage import Usage
from spantally.prices import Pricer
from spantally.prices.routes import same_model

MILLISECOND: Final = 10**6
SECOND: Final = 10**9
EVENT_SLACK: Final = 2 * SECOND  # an event is an instant, and is written a little before or after its call's span ends
ID_REACH: Final = 60 * SECOND  # some servers give every answer the same id
COUNTS_REACH: Final = 8 * SECOND  # views with equal counts start or end within this of each other
CLOSE: Final = 100 * MILLISECOND
# With no counts to compare: in one run, and in two.
BARE_ENDS: Final = 250 * MILLISECOND
BARE_STARTS: Final = 500 * MILLISECOND
BARE_ENDS_APART: Final = 20 * MILLISECOND
BARE_STARTS_APART: Final = 120 * MILLISECOND
CLOCK_STEP: Final = MILLISECOND  # of JavaScript's clock
# No model answers faster than this.
FASTEST_ANSWER: Final = 20 * MILLISECOND
FASTEST_TOKEN: Final = MILLISECOND // 5
REPLAY_SPEEDUP: Final = 5
MOMENT: Final = MILLISECOND  # too short for a request, even to a server on the same machine
CLOCK_SKEW: Final = 10 * MILLISECOND  # between machines
STREAM_START: Final = 5  # Anthropic's first event reports an output of up to this

IDENTITIES: Final = ("tenant", "user", "session", "agent")
_ID_PREFIX: Final = re.compile(r"[A-Za-z]+[_-]")

# Where a rule looks for the other view.
ABOVE: Final = 0
SAME_ID: Final = 1
SAME_INPUT: Final = 2
SAME_MOMENT: Final = 3


def differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other


def _leaves_out_cache(one: ResolvedView, usage: Usage, other: Usage) -> bool:
    """Whether its input is the other's without the cache."""
    has_its_cache = usage.cache == other.cache or (not usage.cache_write and usage.cache_read == other.cache_read)
    may_leave_out = not usage.cache or (one.record.flags & CACHE_UNPROVEN != 0 and has_its_cache)
    return may_leave_out and other.cache > 0 and usage.input == other.fresh_input


def same_input(one: ResolvedView, other: ResolvedView) -> bool:
    """Missing usage does not contradict."""
    first, second = one.usage, other.usage
    if first is None or second is None or first.input is None or second.input is None or first.input == second.input:
        return True
    return _leaves_out_cache(one, first, second) or _leaves_out_cache(other, second, first)


def same_output(one: Usage, other: Usage) -> bool:
    """With or without reasoning."""
    difference = abs((one.output or 0) - (other.output or 0))
    return not difference or difference == one.reasoning or difference == other.reasoning


def equal_counts(one: ResolvedView, other: ResolvedView) -> bool:
    first, second = one.usage, other.usage
    if first is None or second is None or (first.input is None) != (second.input is None):
        return False
    return same_input(one, other) and same_output(first, second) and (first.total > 0 or first.details == second.details)


def distance(one: ResolvedView, other: ResolvedView) -> int:
    ends = abs(one.record.end - other.record.end)
    return ends + (ends if one.is_instant() or other.is_instant() else abs(one.record.start - other.record.start))


def overlap(one: Record, other: Record, slack: int) -> bool:
    return one.start - slack < other.end and other.start - slack < one.end


def _contains(outer: Record, inner: Record, slack: int) -> bool:
    return outer.start - slack <= inner.start and inner.end <= outer.end + slack


def _is_point(view: ResolvedView) -> bool:
    return view.is_event() or view.is_instant()


def is_nested_in(inner: ResolvedView, outer: ResolvedView) -> bool:
    view = inner.outer
    for _ in range(MAX_NESTING):
        if view is None or view is outer:
            break
        view = view.outer
    return view is outer


def are_nested(one: ResolvedView, other: ResolvedView) -> bool:
    return is_nested_in(one, other) or is_nested_in(other, one)


def have_common_id(one: ResolvedView, other: ResolvedView) -> bool:
    return any(text in other.view.ids for text in one.view.ids)


def _id_kind(text: str) -> str:
    """Ids are comparable only if they are of one kind: a request's is no response's, and gateways invent their own."""
    prefix = _ID_PREFIX.match(text)
    return prefix[0] if prefix else str(len(text))


def _extends(text: str, start: str) -> bool:
    """Frameworks append a suffix of their own to an id."""
    return text.startswith(start) and not text[len(start) : len(start) + 1].isalnum()


def are_kept_apart(one: ResolvedView, other: ResolvedView) -> bool:
    """A sender that is bound to a tenant must not be able to change or swallow another tenant's call.

    Restated views have too little left to be matched by, so those of one call are nested, and all others stay apart.
    """
    if one.record.flags & other.record.flags & RESTATED:
        return not are_nested(one, other)
    return (one.record.flags | other.record.flags) & VOUCHED != 0 and one.labels.get("tenant") != other.labels.get("tenant")


def contradict(one: ResolvedView, other: ResolvedView, pricer: Pricer) -> bool:
    """Views that are not nested and share no id are two calls if they differ in who made them, or in the provider's id."""
    if are_nested(one, other) or have_common_id(one, other):
        return False
    for name in IDENTITIES:
        if differ(one.labels.get(name), other.labels.get(name)):
            return True
    if not one.view.ids or not other.view.ids or differ(pricer.canonical(one.route)[0], pricer.canonical(other.route)[0]):
        return False
    pairs = [(own, theirs) for own in one.view.ids for theirs in other.view.ids if _id_kind(own) == _id_kind(theirs)]
    return len(pairs) > 0 and not any(_extends(own, theirs) or _extends(theirs, own) for own, theirs in pairs)


def _same_service(one: ResolvedView, other: ResolvedView) -> bool:
    first, second = one.record.origin, other.record.origin
    return first.labels.get("service") == second.labels.get("service") and not differ(first.host, second.host)


def are_app_and_proxy(one: ResolvedView, other: ResolvedView) -> bool:
    """The proxy's span is the shorter one, and lies inside the application's as far as their clocks agree."""
    first, second = one.record, other.record
    longer_by = (first.end - first.start) - (second.end - second.start)
    is_inside = _contains(first, second, CLOCK_SKEW) if longer_by > 0 else _contains(second, first, CLOCK_SKEW)
    return longer_by != 0 and is_inside and abs(first.end - second.end) <= CLOSE and not _same_service(one, other)


def _could_be_stacked(one: ResolvedView, other: ResolvedView, pricer: Pricer) -> bool:
    """Whether two emitters could both be describing one request."""
    if one.view.emitter == other.view.emitter or not same_model(one.route, other.route, pricer):
        return False
    if one.record.run != other.record.run:
        return not (_same_service(one, other) and differ(one.route.server, other.route.server))
    return not one.is_below(other) and not other.is_below(one)


def points_at(event: ResolvedView, span: ResolvedView) -> bool:
    return event.is_event() and event.record.parent == span.record.id


def _event_fits(event: ResolvedView, span: ResolvedView, _: Pricer) -> bool:
    """Some events point at their call's parent, which may be a view too."""
    both_counted = event.usage is not None and span.usage is not None
    return points_at(event, span) and same_input(event, span) and (both_counted or event.is_failed() == span.is_failed())


def _share_id(one: ResolvedView, other: ResolvedView, _: Pricer) -> bool:
    reach = EVENT_SLACK if differ(one.labels.get("tenant"), other.labels.get("tenant")) else ID_REACH
    return have_common_id(one, other) and same_input(one, other) and overlap(one.record, other.record, reach)


def _nested_and_equal(inner: ResolvedView, outer: ResolvedView, _: Pricer) -> bool:
    return equal_counts(inner, outer)


def _concurrent_and_equal(one: ResolvedView, other: ResolvedView, pricer: Pricer) -> bool:
    first, second = one.record, other.record
    starts, ends = abs(first.start - second.start), abs(first.end - second.end)
    is_point = _is_point(one) or _is_point(other)
    if not _same_service(one, other):
        is_close = are_app_and_proxy(one, other) and not one.is_instant() and not other.is_instant()
    elif first.run == second.run:
        is_close = min(starts, ends) <= COUNTS_REACH and overlap(first, second, EVENT_SLACK if is_point else 0)
    elif is_point:
        is_close = ends <= EVENT_SLACK
    else:
        is_around = max(starts, ends) <= SECOND and (_contains(first, second, CLOCK_STEP) or _contains(second, first, CLOCK_STEP))
        is_close = (min(starts, ends) <= CLOSE or is_around) and overlap(first, second, 0)
    return is_close and equal_counts(one, other) and _could_be_stacked(one, other, pricer)


def _is_phase(inner: ResolvedView, outer: ResolvedView, _: Pricer) -> bool:
    is_bare = inner.usage is None and inner.claim is None and not inner.has_model() and not inner.is_failed()
    return is_bare and inner.outer is outer and outer.has_model() and inner.view.emitter == outer.view.emitter


def _nested_and_lacking(inner: ResolvedView, outer: ResolvedView, _: Pricer) -> bool:
    return inner.is_failed() == outer.is_failed()


def is_detached(record: Record) -> bool:
    """An emitter that has the trace's context puts its span in that trace. So of twins in two runs, one has no parent."""
    return not record.parent or record.flags & UNTRACED != 0


def share_session(one: ResolvedView, other: ResolvedView) -> bool:
    return "session" in one.labels and one.labels["session"] == other.labels.get("session")


def are_placed_apart(one: ResolvedView, other: ResolvedView) -> bool:
    """A view that ends with one of a call's views is not that call if another of them has a trace, or a start, of its own."""
    first, second = one.record, other.record
    if first.run == second.run or not _same_service(one, other):
        return False
    if not is_detached(first) and not is_detached(second):
        return True
    return not _is_point(one) and not _is_point(other) and abs(first.start - second.start) > BARE_STARTS


def _simultaneous(one: ResolvedView, other: ResolvedView, pricer: Pricer) -> bool:
    first, second = one.record, other.record
    starts, ends = abs(first.start - second.start), abs(first.end - second.end)
    has_no_start = one.is_instant() or other.is_instant()
    same_outcome = one.is_failed() == other.is_failed()
    if first.run == second.run:
        # One of two instrumentors often misses that a stream was cut.
        are_bare_siblings = first.parent == second.parent and one.usage is None and other.usage is None
        is_close = ends <= BARE_ENDS and (has_no_start or (starts <= BARE_STARTS and overlap(first, second, 0)))
        is_close = is_close and (same_outcome or are_bare_siblings)
    else:
        if has_no_start:
            agree = share_session(one, other) or first.origin.process == second.origin.process
        else:
            agree = starts <= BARE_STARTS_APART and (_contains(first, second, CLOCK_STEP) or _contains(second, first, CLOCK_STEP))
        is_close = ends <= BARE_ENDS_APART and agree and same_outcome and (is_detached(first) or is_detached(second))
    return is_close and _same_service(one, other) and _could_be_stacked(one, other, pricer)


def _simultaneous_and_nearly_equal(one: ResolvedView, other: ResolvedView, pricer: Pricer) -> bool:
    """Of a stream, some keep the output that its first event gives, and some add that to the last one's."""
    if one.usage is None or other.usage is None or not one.usage.input or not other.usage.input:
        return False
    first, second = one.usage.output or 0, other.usage.output or 0
    is_explained = abs(first - second) == 1 or min(first, second) <= STREAM_START
    return is_explained and same_input(one, other) and _simultaneous(one, other, pricer)


def _echoes(one: ResolvedView, other: ResolvedView, _: Pricer) -> bool:
    first, second = one.record, other.record
    are_siblings = first.run == second.run and first.parent == second.parent and first.parent != b""
    is_close = abs(first.end - second.end) <= COUNTS_REACH
    return are_siblings and one.has_model() != other.has_model() and is_close and equal_counts(one, other)


def is_momentary(record: Record) -> bool:
    """Whether it is a span that had no time to make a request."""
    return record.end - record.start <= MOMENT and not record.flags & EVENT


def _notes_usage(one: ResolvedView, other: ResolvedView, pricer: Pricer) -> bool:
    note, call = (one.record, other.record) if is_momentary(one.record) else (other.record, one.record)
    are_siblings = note.run == call.run and note.parent == call.parent and note.parent != b""
    follows = is_momentary(note) and call.end - call.start >= FASTEST_ANSWER and abs(note.end - call.end) <= COUNTS_REACH
    return are_siblings and follows and equal_counts(one, other) and same_model(one.route, other.route, pricer)


def _input(view: ResolvedView) -> int | None:
    return None if view.usage is None else view.usage.input


def _same_declared_run(one: ResolvedView, other: ResolvedView, pricer: Pricer) -> bool:
    return (
        "run_id" in one.labels
        and one.labels["run_id"] == other.labels.get("run_id")
        and one.view.emitter != other.view.emitter
        and equal_counts(one, other)
        and _input(one) == _input(other)
        and same_model(one.route, other.route, pricer)
    )


def ends_with(outer: ResolvedView, attempt: ResolvedView) -> bool:
    """Whether no time was left for another attempt."""
    return outer.record.end - attempt.record.end <= BARE_ENDS


def is_too_short(view: ResolvedView) -> bool:
    """Whether a span took less time than any model needs for its output."""
    if view.usage is None or not view.usage.output or view.is_event():
        return False
    return view.record.end - view.record.start < FASTEST_ANSWER + view.usage.output * FASTEST_TOKEN


def may_be_replay(view: ResolvedView) -> bool:
    return len(view.view.ids) > 0 and (view.record.flags & SHOWN_AGAIN != 0 or is_too_short(view))


def shows_again(later: ResolvedView, original: ResolvedView) -> bool:
    """Whether a view only repeats another's answer: it is a read or a cache hit, has the same start, or was too quick."""
    first, second = original.record, later.record
    if not have_common_id(later, original):
        return False
    is_after = (second.end, second.run, second.id) > (first.end, first.run, first.id)
    if second.flags & SHOWN_AGAIN:
        counts_agree = later.usage is None or original.usage is None or equal_counts(later, original)
        return counts_agree and (is_after or not first.flags & SHOWN_AGAIN)
    if not is_after or not equal_counts(later, original) or later.is_event() or original.is_event():
        return False
    if differ(later.labels.get("tenant"), original.labels.get("tenant")):  # times alone do not take a tenant's call away
        return False
    is_quicker = (second.end - second.start) * REPLAY_SPEEDUP < first.end - first.start
    return second.start == first.start or (is_too_short(later) and is_quicker and second.start >= first.end)


@final
class Rule:
    def __init__(self, reason: str, looks: int, holds: Callable[[ResolvedView, ResolvedView, Pricer], bool]) -> None:
        self.reason = reason  # as `explain` gives it
        self.looks = looks
        self.holds = holds


POINTER: Final = Rule("a log event points at the span", ABOVE, _event_fits)
SHARED_ID: Final = Rule("same response id and input", SAME_ID, _share_id)
NESTED: Final = Rule("nested, with equal counts", ABOVE, _nested_and_equal)
CONCURRENT: Final = Rule("concurrent, with equal counts", SAME_INPUT, _concurrent_and_equal)
NEARLY_EQUAL: Final = Rule(
    "simultaneous, with equal input and a stream's miscounted output", SAME_INPUT, _simultaneous_and_nearly_equal
)
PHASE: Final = Rule("a phase of the call above it, with no model or usage of its own", ABOVE, _is_phase)
NESTED_WITHOUT_USAGE: Final = Rule("nested, and one lacks usage", ABOVE, _nested_and_lacking)
SIMULTANEOUS: Final = Rule("simultaneous, and one lacks usage", SAME_MOMENT, _simultaneous)
ECHO: Final = Rule("a sibling with no model that repeats its counts", SAME_INPUT, _echoes)
NOTE: Final = Rule("a sibling with no duration that repeats its counts", SAME_INPUT, _notes_usage)
DECLARED_RUN: Final = Rule("same declared run id, model and counts", SAME_INPUT, _same_declared_run)

# In the order in which they are tried: first among the views of each run, and then between runs.
RULES: Final = (
    POINTER,
    SHARED_ID,
    NESTED,
    CONCURRENT,
    NEARLY_EQUAL,
    PHASE,
    NESTED_WITHOUT_USAGE,
    SIMULTANEOUS,
    ECHO,
    NOTE,
    DECLARED_RUN,
)
# These are not about one pair. Wrappers are found after the sweep within a run, and replays last of all.
WRAPS: Final = "one wraps exactly one successful call"
WRAPS_FAILURE: Final = "one lacks usage and ends with the failed attempt that it wraps"
REPLAY: Final = "it shows the same answer again"
