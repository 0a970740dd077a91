"""The rules of counting, written as plainly as they can be: all records at once, all pairs of views, no index and no store.

It shares no code with the product but the reader and the price list's knowledge of names. It is slow, and is for a few dozen
records. Labels are as the telemetry gives them, with no lookups.
"""

import re
from collections import namedtuple
from itertools import permutations

from spantally.library.settings import DEFAULT
from spantally.library.spend import read_records
from spantally.model import record as r
from spantally.prices.routes import same_model

MS, S = 10**6, 10**9
PRICER = DEFAULT.runtime.rules.pricer

Counts = namedtuple("Counts", "input output cache_read cache_write reasoning")
Row = namedtuple("Row", "run views calls counts failed labels")


def row_of(call):
    """The product's call, as the reference gives one."""
    counts = call.usage and Counts(*(count or 0 for count in call.usage.counts()))
    return Row(call.run.hex(), [view.hex() for view in call.views], call.requests, counts, call.failed, call.labels)


def in_order(rows):
    return sorted(rows, key=lambda row: (row.run, row.views))


def cache(counts):
    return counts.cache_read + counts.cache_write


class Span:
    """A record, with its ancestors from the nearest up."""

    def __init__(self, record):
        self.record, self.run, self.id, self.start, self.end = record, record.run, record.id, record.start, record.end
        self.view, self.is_event, self.failed = record.view, self.has(r.EVENT), self.has(r.FAILED)
        usage = self.view and self.view.usage
        self.counts = usage and Counts(*(count or 0 for count in usage.counts()))
        self.order = (self.end, self.run, self.id)

    def has(self, flag):
        return bool(self.record.flags & flag)

    def place(self, spans):
        self.ancestors, span = [], self
        while (parent := spans.get((self.run, span.record.parent))) and not span.is_top_of_cycle(spans):
            self.ancestors.append(span := parent)
        self.missing = b"" if parent else span.record.parent
        chain, local, remote = [self, *self.ancestors], {}, {}
        borders = [place for place in range(1, len(chain)) if is_other_process(chain[place - 1].record, chain[place].record)]
        for first, last in reversed(list(zip([1, *borders], [*borders, len(chain)], strict=True))):
            is_local = first == 1 and last == (borders or [len(chain)])[0]
            layer = local if is_local else remote
            layer.update({} if is_local else chain[first].record.origin.labels)
            for ancestor in reversed(chain[first:last]):
                layer.update(ancestor.record.labels)
        self.layers = [remote, self.record.origin.labels, local, self.record.labels]
        self.labels = {name: value for layer in self.layers for name, value in layer.items()}

    def is_top_of_cycle(self, spans):
        """A cycle is cut above its smallest id."""
        seen, span = [], self
        while span and span.id not in seen:
            seen.append(span.id)
            span = spans.get((self.run, span.record.parent))
        return span is self and self.id == min(seen)

    def nesting(self):
        """The views above it with no tool or agent between."""
        views = []
        for ancestor in self.ancestors:
            if ancestor.record.role in (r.TOOL, r.AGENT):
                break
            views += [ancestor] * (ancestor.record.role == r.CALL)
        return views


def is_other_process(record, parent):
    if record.flags & r.EVENT:
        return record.origin.labels.get("service") != parent.origin.labels.get("service")
    return record.origin.process != parent.origin.process or (not record.view and bool(record.flags & r.REMOTE_PARENT))


def correct_counts(views):
    """Rule 2: what one record proves holds for its emitter and provider in its run. And siblings that hold the sum so far."""
    for view in (view for view in views if view.counts):
        alike = [one for one in views if (one.run, one.view.emitter) == (view.run, view.view.emitter)]
        alike = [one for one in alike if one.view.route.provider == view.view.route.provider]
        if view.has(r.CACHE_UNPROVEN) and any(one.has(r.CACHE_PROVEN_APART) for one in alike):
            view.counts = view.counts._replace(input=view.counts.input + cache(view.counts))
        if view.has(r.REASONING_UNPROVEN) and any(one.has(r.REASONING_PROVEN_APART) for one in alike):
            view.counts = view.counts._replace(output=view.counts.output + view.counts.reasoning)
    totals = {view: view.counts for view in views if view.counts and view.has(r.ACCUMULATES) and view.record.parent}
    for view in totals:
        loop = [one for one in totals if (one.run, one.record.parent) == (view.run, view.record.parent)]
        earlier = [one for one in loop if (one.start, one.end, one.id) < (view.start, view.end, view.id)]
        before = max(earlier, key=lambda one: (one.start, one.end, one.id), default=None)
        if before and before.has(r.CONTINUES) and before.end <= view.start:
            view.counts = growth(totals[view], totals[before])


def beyond(total, part):
    rest = Counts(*(max(0, whole - known) for whole, known in zip(total, part, strict=True)))
    read = min(rest.cache_read, rest.input)
    rest = rest._replace(cache_read=read, cache_write=min(rest.cache_write, rest.input - read))
    return rest._replace(reasoning=min(rest.reasoning, rest.output)) if rest.input or rest.output else None


def growth(total, before):
    return total if any(0 < now < then for now, then in zip(total, before, strict=True)) else beyond(total, before)


def differ(one, other):
    return None not in (one, other) and one != other


def same_input(a, b):
    def leaves_out_cache(one, other):
        has_its_cache = (
            cache(one.counts) == cache(other.counts) or cache(one.counts) == one.counts.cache_read == other.counts.cache_read
        )
        may = not cache(one.counts) or (one.has(r.CACHE_UNPROVEN) and has_its_cache)
        return may and one.counts.input == other.counts.input - cache(other.counts)

    return not (a.counts and b.counts) or a.counts.input == b.counts.input or leaves_out_cache(a, b) or leaves_out_cache(b, a)


def same_output(one, other):
    return abs(one.output - other.output) in (0, one.reasoning, other.reasoning)


def equal(a, b):
    return bool(a.counts and b.counts) and same_input(a, b) and same_output(a.counts, b.counts)


def overlap(a, b, slack=0):
    return a.start - slack < b.end and b.start - slack < a.end


def one_contains_other(a, b, slack):
    return any(outer.start - slack <= inner.start and inner.end <= outer.end + slack for outer, inner in ((a, b), (b, a)))


def nested(a, b):
    return a in b.nesting() or b in a.nesting()


def common_id(a, b):
    return bool(set(a.view.ids) & set(b.view.ids))


def one_service(a, b):
    first, second = a.record.origin, b.record.origin
    return first.labels.get("service") == second.labels.get("service") and not differ(first.host, second.host)


def app_and_proxy(a, b):
    inner, outer = sorted([a, b], key=lambda view: view.end - view.start)
    is_inside = outer.start - 10 * MS <= inner.start and inner.end <= outer.end + 10 * MS
    return a.end - a.start != b.end - b.start and is_inside and abs(a.end - b.end) <= 100 * MS and not one_service(a, b)


def stacked(a, b):
    if a.run != b.run and one_service(a, b) and differ(a.view.route.server, b.view.route.server):
        return False
    is_above = a in b.ancestors or b in a.ancestors
    return a.view.emitter != b.view.emitter and same_model(a.view.route, b.view.route, PRICER) and not is_above


def contradict(a, b):
    def kind(text):
        return prefix[0] if (prefix := re.match(r"[A-Za-z]+[_-]", text)) else len(text)

    if nested(a, b) or common_id(a, b):
        return False
    one_provider = not differ(PRICER.canonical(a.view.route)[0], PRICER.canonical(b.view.route)[0])
    pairs = [sorted([x, y], key=len) for x in a.view.ids for y in b.view.ids if kind(x) == kind(y)]
    other_ids = one_provider and pairs and not any(re.match(re.escape(short) + r"[\W_]", long) for short, long in pairs)
    return other_ids or any(differ(a.labels.get(name), b.labels.get(name)) for name in ("tenant", "user", "session", "agent"))


def points_at(event, span):
    return event.is_event and event.run == span.run and event.record.parent == span.id and span in event.nesting()


def pointer(a, b):
    return points_at(a, b) and same_input(a, b) and (bool(a.counts and b.counts) or a.failed == b.failed)


def shared_id(a, b):
    seconds = 2 if differ(a.labels.get("tenant"), b.labels.get("tenant")) else 60
    return common_id(a, b) and same_input(a, b) and overlap(a, b, seconds * S)


def nested_and_equal(a, b):
    return nested(a, b) and equal(a, b)


def concurrent(a, b):
    starts, ends = abs(a.start - b.start), abs(a.end - b.end)
    is_point = a.is_event or b.is_event or a.start == a.end or b.start == b.end
    if not one_service(a, b):
        close = app_and_proxy(a, b) and a.start != a.end and b.start != b.end
    elif a.run == b.run:
        close = min(starts, ends) <= 8 * S and overlap(a, b, 2 * S * is_point)
    elif is_point:
        close = ends <= 2 * S
    else:
        close = overlap(a, b) and (min(starts, ends) <= 100 * MS or (max(starts, ends) <= S and one_contains_other(a, b, MS)))
    return close and equal(a, b) and stacked(a, b)


def phase(a, b):
    is_bare = not (a.counts or a.view.claim or a.view.route.model or a.failed)
    return is_bare and a.nesting()[:1] == [b] and bool(b.view.route.model) and a.view.emitter == b.view.emitter


def nested_and_lacking(a, b):
    return nested(a, b) and a.failed == b.failed


def one_session(a, b):
    return "session" in a.labels and a.labels["session"] == b.labels.get("session")


def placed_apart(a, b):
    have_starts = not any(view.is_event or view.start == view.end for view in (a, b))
    apart = (a.record.parent and b.record.parent) or (have_starts and abs(a.start - b.start) > 500 * MS)
    return a.run != b.run and one_service(a, b) and apart


def at_one_moment(a, b):
    starts, ends, no_start = abs(a.start - b.start), abs(a.end - b.end), a.start == a.end or b.start == b.end
    if a.run == b.run:
        bare_siblings = a.record.parent == b.record.parent and not a.counts and not b.counts
        close = ends <= 250 * MS and (no_start or (starts <= 500 * MS and overlap(a, b)))
        close = close and (a.failed == b.failed or bare_siblings)
    else:
        related = one_session(a, b) or a.record.origin.process == b.record.origin.process
        agree = related if no_start else starts <= 120 * MS and one_contains_other(a, b, MS)
        close = ends <= 20 * MS and agree and a.failed == b.failed and not (a.record.parent and b.record.parent)
    return close and one_service(a, b) and stacked(a, b)


def simultaneous(a, b):
    return not (a.counts and b.counts) and at_one_moment(a, b)


def nearly_equal(a, b):
    if not (a.counts and b.counts and a.counts.input and b.counts.input):
        return False
    low, high = sorted([a.counts.output, b.counts.output])
    return (high - low == 1 or low <= 5) and same_input(a, b) and at_one_moment(a, b)


def momentary(view):
    return view.end - view.start <= MS and not view.is_event


def note(a, b):
    siblings = a.run == b.run and a.record.parent and a.record.parent == b.record.parent
    follows = momentary(a) and b.end - b.start >= 20 * MS and abs(a.end - b.end) <= 8 * S
    return siblings and follows and equal(a, b) and same_model(a.view.route, b.view.route, PRICER)


def echo(a, b):
    siblings = a.run == b.run and a.record.parent and a.record.parent == b.record.parent
    return siblings and bool(a.view.route.model) != bool(b.view.route.model) and abs(a.end - b.end) <= 8 * S and equal(a, b)


def declared_run(a, b):
    same_run = "run_id" in a.labels and a.labels["run_id"] == b.labels.get("run_id")
    same_size = equal(a, b) and a.counts.input == b.counts.input
    return same_run and same_size and a.view.emitter != b.view.emitter and same_model(a.view.route, b.view.route, PRICER)


def shows_again(later, original):
    if not common_id(later, original):
        return False
    if later.has(r.SHOWN_AGAIN):
        agree = not (later.counts and original.counts) or equal(later, original)
        return agree and (later.order > original.order or not original.has(r.SHOWN_AGAIN))
    if later.order < original.order or not equal(later, original) or later.is_event or original.is_event:
        return False
    if differ(later.labels.get("tenant"), original.labels.get("tenant")):
        return False
    took = later.end - later.start
    too_short = (
        later.counts.output and took < 20 * MS + later.counts.output * MS // 5 and took * 5 < original.end - original.start
    )
    return later.start == original.start or (too_short and later.start >= original.end)


RULES = (
    pointer,
    shared_id,
    nested_and_equal,
    concurrent,
    nearly_equal,
    phase,
    nested_and_lacking,
    simultaneous,
    echo,
    note,
    declared_run,
)


def distance(a, b):
    ends = abs(a.end - b.end)
    return ends + (ends if a.start == a.end or b.start == b.end else abs(a.start - b.start))


def closest_first(pairs):
    return sorted(pairs, key=lambda pair: (distance(*pair), sorted(view.order for view in pair)))


class Matching:
    """Rule 3. `groups` maps each view to the list of its call's views."""

    def __init__(self, views):
        self.views = sorted(views, key=lambda view: view.order)
        self.groups = {view: [view] for view in views}
        self.wrappers, self.replays = set(), set()
        for rule in RULES:
            self.pair(rule, [(a, b) for a, b in permutations(views, 2) if a.run == b.run and rule(a, b)])
        for view in sorted(views, key=lambda view: -len(view.ancestors)):
            self.unwrap(view)
        lone = [(a, b) for a, b in permutations(views, 2) if points_at(a, b) and len(self.groups[a]) == 1]
        self.pair(pointer, [(a, b) for a, b in lone if not any(view.is_event for view in self.groups[b])])
        for rule in RULES:
            pairs = [(a, b) for a, b in permutations(views, 2) if a.run != b.run and rule(a, b)]
            undecided = [view for view in views if rule is simultaneous and self.is_undecidable(self.groups[view], pairs)]
            self.pair(rule, [(a, b) for a, b in pairs if a not in undecided and b not in undecided])
        self.join_replays()

    def is_undecidable(self, group, pairs):
        """Whether counts that came in no trace could as well go to another run."""
        choices = [
            (a, b) for a, b in closest_first(pairs) if a in group and self.may_join(simultaneous, group, self.groups[b], False)
        ]
        if not choices or not any(view.counts for view in group) or any(view.record.parent for view in group):
            return False
        best = choices[0]
        rivals = [(a, b) for a, b in choices if b.run != best[1].run]
        if any(view.start != view.end for view in group):
            rivals = [(a, b) for a, b in rivals if distance(a, b) <= 4 * distance(*best) + MS and b.labels != best[1].labels]
        return bool(rivals) and not one_session(*best)

    def join(self, a, b):
        joined = self.groups[a] + self.groups[b]
        self.groups |= dict.fromkeys(joined, joined)

    def pair(self, rule, pairs):
        for repeats in (False, True):
            for a, b in closest_first(pairs):
                if self.groups[a] is not self.groups[b] and self.may_join(rule, self.groups[a], self.groups[b], repeats):
                    self.join(a, b)

    def may_join(self, rule, first, second, repeats):
        def both(test):
            return any(map(test, first)) and any(map(test, second))

        def is_repeat(a, b):
            alike = (a.run, a.start, a.view.ids) == (b.run, b.start, b.view.ids) and (
                a.view.ids or (a.counts and a.counts == b.counts)
            )
            return repeats and 1 in (len(first), len(second)) and alike

        pairs = [(a, b) for a in first for b in second]
        return not (
            self.wrappers & {*first, *second}
            or (rule in (nested_and_lacking, simultaneous) and both(lambda view: view.counts))
            or (rule is simultaneous and any(placed_apart(*pair) for pair in pairs))
            or (rule is echo and both(lambda view: view.view.route.model))
            or (rule is note and both(lambda view: not momentary(view)))
            or (
                rule in (concurrent, nearly_equal, simultaneous, echo, note, declared_run)
                and any(contradict(*pair) for pair in pairs)
            )
            or (
                rule not in (phase, echo, note)
                and any(
                    a.view.emitter == b.view.emitter
                    and not nested(a, b)
                    and not is_repeat(a, b)
                    and not (rule is shared_id and app_and_proxy(a, b))
                    for a, b in pairs
                )
            )
        )

    def unwrap(self, view):
        below = [self.groups[one] for one in self.views if one.nesting()[:1] == [view]]
        if view in self.wrappers or any(group is self.groups[view] for group in below):
            return
        successes = {id(group): group for group in below if not any(one.failed for one in group)}.values()
        if len(successes) > 1 or any(self.wrappers & set(group) for group in successes):
            self.wrappers.update(self.groups[view])
        elif successes:
            self.join(view, next(iter(successes))[0])
        elif below and not any(one.counts or one.failed for one in self.groups[view]):
            last = [one for one in self.views if one.nesting()[:1] == [view]][-1]
            if view.end - last.end <= 250 * MS:
                self.join(view, last)

    def join_replays(self):
        free = [view for view in self.views if view not in self.wrappers]
        pairs = [(a, b) for a, b in permutations(free, 2) if self.groups[a] is not self.groups[b] and shows_again(a, b)]
        self.replays = {view for later, _ in pairs for view in self.groups[later]}
        for needs_original in (True, False):
            for a, b in closest_first(pairs):
                is_apart = self.groups[a] is not self.groups[b] and self.replays.issuperset(self.groups[a])
                if is_apart and not (needs_original and self.replays.issuperset(self.groups[b])):
                    self.join(a, b)

    def calls(self):
        groups = {id(group): group for view, group in self.groups.items() if view not in self.wrappers}
        return [Call(group, self.replays) for group in groups.values()]


class Call:
    def __init__(self, views, replays=()):
        views = sorted(views, key=lambda view: (view.is_event, view.start, -view.end, view.order))
        self.views = originals = [view for view in views if view not in replays] or views[:1]
        self.calls, self.failed, self.is_aggregate = 1, any(view.failed for view in originals), False

        def ancestry(view):
            return 0 if view.has(r.UNTRACED) else 1 if not view.record.parent else 2 if view.is_event else 3

        self.run = min(originals, key=lambda view: (-ancestry(view), view.start - view.end, view.run)).run
        self.end = ([view for view in originals if not view.is_event] or originals[:1])[-1].end
        own, foreign = ([view for view in reversed(originals) if (view.run == self.run) == mine] for mine in (True, False))
        layers = [view.layers[rank] for some in (foreign, own) for rank in range(3) for view in some]
        self.labels = {
            name: value for layer in layers + [view.layers[3] for view in foreign + own] for name, value in layer.items()
        }
        for view in views:
            if view not in originals and self.fullest([*self.views, view]) != self.fullest(self.views):
                self.views = [*self.views, view]
        self.counts = self.fullest(self.views)
        self.emitters = " + ".join(sorted({view.view.emitter for view in self.views}))

    @staticmethod
    def fullest(views):
        counted = [view.counts for view in views if view.counts]
        return Counts(*map(max, zip(*counted, strict=True))) if counted else None

    def row(self):
        return Row(
            self.run.hex(), sorted(view.id.hex() for view in self.views), self.calls, self.counts, self.failed, self.labels
        )


def thread(labels):
    return labels.get("run_id") or labels.get("session")


def count_aggregate(total, totals, calls):
    """The row that an aggregate adds to the calls so far, if any. Costs that aggregates claim are not modelled."""
    counts, is_point = total.counts, total.is_event or total.start == total.end
    if total.view.running:

        def series(one):
            return (
                one.view.emitter,
                one.labels.get("tenant"),
                one.labels.get("session") or one.record.origin.process,
                one.labels.get("agent"),
            )

        earlier = [one for one in totals if one.view.running and series(one) == series(total) and one.order < total.order]
        counts = growth(counts, max(earlier, key=lambda one: one.order).counts) if earlier else counts
    if not counts:
        return None

    def here(call):
        return [view for view in call.views if view.run == total.run]

    def is_equal(call):
        return call.counts.input == counts.input and same_output(call.counts, counts)

    def overlaps(call):
        return any(overlap(view, total, 2 * S * (is_point or view.is_event)) for view in here(call))

    below = [call for call in calls if any(total in view.ancestors for view in call.views)]
    counted = [call for call in calls if call.counts and here(call)]
    during = [
        call for call in counted if not call.is_aggregate and total.start - 3600 * S * is_point < call.end <= total.end + 2 * S
    ]
    during = sorted((call for call in during if is_point or overlaps(call)), key=lambda call: (-call.end, call.row().views))
    sums = [sum(call.counts.input for call in during[: place + 1]) for place in range(len(during))]
    if counts.input in sums:
        beside = during[: sums.index(counts.input) + 1]
    else:
        twins = [
            call
            for call in counted
            if call.is_aggregate and call.emitters != total.view.emitter and is_equal(call) and overlaps(call)
        ]
        if not below and (not total.view.route.model or momentary(total)):
            twins += [
                call
                for call in counted
                if not call.is_aggregate and is_equal(call) and 0 <= total.end - call.end <= 8 * S
                if any(view.record.parent == total.record.parent for view in here(call))
            ]
        beside = twins or [
            call
            for call in during
            if is_equal(call) or all(not view.record.parent or view.missing not in (b"", total.missing) for view in here(call))
        ]
    elsewhere = [
        call
        for call in calls
        if call.counts and not call.is_aggregate and not here(call) and call.emitters != total.view.emitter
        if thread(total.labels) and thread(call.labels) == thread(total.labels)
        if not differ(call.labels.get("tenant"), total.labels.get("tenant"))
        if "run_id" in total.labels or total.start < call.end <= total.end + 2 * S
    ]
    row = Call([total])
    row.is_aggregate, row.counts = True, counts
    if shown := [call.counts for call in {*below, *beside} if call.counts]:
        shown += [call.counts for call in elsewhere]
        row.calls, row.counts = 0, beyond(counts, Counts(*map(sum, zip(*shown, strict=True))))
        return row if row.counts and total.has(r.TRUSTED_TOTAL) else None
    if any(not call.failed for call in below):
        row.calls = 0
    elif (
        below
        and total.failed
        and not (total.view.running or total.has(r.TRUSTED_TOTAL))
        and all(total.view.emitter in call.emitters.split(" + ") for call in below)
    ) or (elsewhere and sum(call.counts.input for call in elsewhere) >= counts.input):
        return None
    return row


def ledger_of(requests, runtime=DEFAULT.runtime):
    spans = {(record.run, record.id): Span(record) for record in read_records(requests, runtime, 0)}
    for span in spans.values():
        span.place(spans)
    with_views = [span for span in spans.values() if span.view]
    correct_counts(with_views)
    matching = Matching([span for span in with_views if span.record.role == r.CALL])
    calls = matching.calls()
    totals = [span for span in with_views if span.counts and (span.record.role != r.CALL or span in matching.wrappers)]
    for total in sorted(totals, key=lambda total: (-sum(bool(one.view) for one in total.ancestors), total.end, total.id)):
        calls += filter(None, [count_aggregate(total, totals, calls)])
    return in_order(call.row() for call in calls)
