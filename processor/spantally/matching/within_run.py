"""Finds which views of one run are the same call.

One call is often described two or three times, and a real call can sit below another, so neither the innermost nor the outermost
view can simply win. Views are paired by each rule in turn, closest in time first, and one to one: a call has at most one view
from an emitter, unless those views are nested or start at the same instant. Candidates come from indexes, never from all pairs.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Final

from spantally.attribution import MOST_STEPS, NO_LABELS, Ancestry
from spantally.matching import predicates
from spantally.matching.merge import Draft, alone, merge, outermost_first, view_of
from spantally.matching.predicates import distance, equal_counts, keys_for, same_input, same_outcome
from spantally.model.record import EVENT, FAILED, VOUCHED, Labels, Record

Pair = tuple[Record, Record]
Test = Callable[[Record, Record], bool]

NEAREST: Final = 6  # candidates on either side in time, from each emitter
MOST_EMITTERS: Final = 16
MOST_ROUNDS: Final = 64
MOST_VIEWS: Final = 32  # of one call
FEW_VIEWS: Final = 64  # among more, equal inputs occur by chance

_END: Final = attrgetter("end")


def match(views: list[Record], ancestry: Ancestry) -> tuple[list[Draft], list[Record]]:
    """The calls, and the views that turn out to be aggregates because they wrap several."""
    singles: list[Draft] = []
    inputs: set[int | None] = {None}
    may_pair, latest = False, None
    for view in views:
        if latest is None or not _are_placed_alike(view, latest) or ancestry.has_cycles:
            latest, lines = view, [ancestry.above(view)]
            labels = ancestry.labels([view], lines)
        singles.append(draft := alone(view, lines, labels))
        # Every rule needs nesting, equal inputs, or a view without one.
        size = draft.usage.input if draft.usage else None
        if size in inputs or lines[0].view is not None:
            may_pair = True
        inputs.add(size)
    if not may_pair or len(views) == 1:
        return singles, []

    calls, singles = _split_off_unique(singles) if len(singles) > FEW_VIEWS else ([], singles)
    # A sender that is bound to a tenant must not be able to change or swallow another tenant's call.
    keeps_tenants_apart = any(view.flags & VOUCHED for view in views)
    rivals: dict[str | None, dict[bytes, Draft]] = defaultdict(dict)
    for draft in singles:
        rivals[draft.labels.get("tenant") if keeps_tenants_apart else None][draft.ids[0]] = draft
    wrappers: list[Record] = []
    for some in rivals.values():
        matcher = _Matcher(some, ancestry)
        wrappers += matcher.run()
        calls += matcher.calls()
    return calls, wrappers


def _split_off_unique(singles: list[Draft]) -> tuple[list[Draft], list[Draft]]:
    """Those that no rule can pair, and the others."""
    if not all(draft.usage for draft in singles):
        return [], singles
    first_with: dict[int, bytes] = {}
    related: set[bytes] = set()
    for draft in singles:
        view = draft.views[0]
        if (outer := draft.lines[0].view) is not None:
            related.update((view.id, outer.id))
        for key in keys_for(view_of(view).ids, draft.usage, NO_LABELS):
            if (other := first_with.setdefault(key, view.id)) is not view.id:
                related.update((view.id, other))
    return [draft for draft in singles if draft.ids[0] not in related], [draft for draft in singles if draft.ids[0] in related]


def _are_placed_alike(one: Record, other: Record) -> bool:
    """Neighbouring calls mostly have the same ancestors and labels."""
    return one.parent == other.parent and one.labels == other.labels and one.origin == other.origin and one.flags == other.flags


class _Group:
    __slots__ = ("has_usage", "is_wrapper", "reasons", "views")

    def __init__(self, view: Record) -> None:
        self.views = [view]
        self.reasons: list[str] = []
        self.has_usage = view_of(view).usage is not None
        self.is_wrapper = False

    @property
    def failed(self) -> bool:
        return any(view.flags & FAILED for view in self.views[:MOST_VIEWS])


class _Matcher:
    def __init__(self, singles: dict[bytes, Draft], ancestry: Ancestry) -> None:
        self._views = sorted([draft.views[0] for draft in singles.values()], key=attrgetter("end", "id"))
        self._alone = singles
        self._ancestry = ancestry
        self._pricer = ancestry.rules.pricer
        self._group = {view.id: _Group(view) for view in self._views}
        self._nesting = {
            view: list(ancestry.nesting(draft.views[0])) for view, draft in singles.items() if draft.lines[0].view is not None
        }

    def calls(self) -> Iterator[Draft]:
        for group in dict.fromkeys(self._group.values()):
            if group.is_wrapper:
                continue
            if len(group.views) == 1:
                yield self._alone[group.views[0].id]
            else:
                views = outermost_first(group.views)
                lines = [self._alone[view.id].lines[0] for view in views]
                yield merge(views, lines, self._ancestry.labels(views, lines), self._pricer, tuple(dict.fromkeys(group.reasons)))

    def run(self) -> list[Record]:
        views, group = self._views, self._group
        nested = [(view, outer) for view in views for outer in self._nesting.get(view.id, ()) if outer.id in group]
        pointers = [(event, span) for event, span in nested if event.flags & EVENT and event.parent == span.id]
        by_input = _buckets(views, lambda view: [usage.input] if (usage := view_of(view).usage) else [])

        self._join_all([pair for pair in pointers if _event_fits(*pair)], predicates.POINTS_AT)
        for bucket in _buckets(views, lambda view: view_of(view).ids):
            self._pair_near(bucket, bucket, predicates.share_id, predicates.SHARED_ID, own_emitter=True)
        self._join_all([pair for pair in nested if _equal(*pair)], predicates.NESTED)
        for bucket in by_input:
            self._pair_near(bucket, bucket, self._concurrent_and_equal, predicates.CONCURRENT)
        if lacking := [view for view in views if view_of(view).usage is None]:
            self._join_all(
                [pair for pair in nested if self._one_lacks_usage(*pair) and same_outcome(*pair)], predicates.LACKS_USAGE
            )
            self._pair_near(lacking, views, self._concurrent_and_lacking, predicates.LACKS_USAGE)
        for bucket in by_input:
            declared = [view for view in bucket if "run_id" in self._labels_of(view)]
            self._pair_near(declared, declared, self._same_declared_run, predicates.SAME_RUN_ID)
        if not nested:
            return []
        wrappers = self._unwrap()
        self._join_all([pair for pair in pointers if self._is_only_word_on(*pair)], predicates.POINTS_AT)
        return wrappers

    def _labels_of(self, view: Record) -> Labels:
        return self._alone[view.id].labels

    def _are_nested(self, one: Record, other: Record) -> bool:
        nesting = self._nesting
        return any(view is other for view in nesting.get(one.id, ())) or any(view is one for view in nesting.get(other.id, ()))

    def _concurrent(self, one: Record, other: Record) -> bool:
        """Nested views have their own rules, and a view below another with a tool or an agent between is another call."""
        return predicates.concurrent(one, self._labels_of(one), other, self._labels_of(other), self._pricer) and not any(
            holder is outer
            for inner, outer in ((one, other), (other, one))
            for holder in islice(self._ancestry.holders(inner), MOST_STEPS)
        )

    def _concurrent_and_equal(self, one: Record, other: Record) -> bool:
        return _equal(one, other) and self._concurrent(one, other)

    def _one_lacks_usage(self, one: Record, other: Record) -> bool:
        return not (self._group[one.id].has_usage and self._group[other.id].has_usage)

    def _concurrent_and_lacking(self, one: Record, other: Record) -> bool:
        # One of two instrumentors often misses that a stream was cut.
        are_bare_siblings = one.parent == other.parent and view_of(other).usage is None
        return (same_outcome(one, other) or are_bare_siblings) and self._concurrent(one, other)

    def _same_declared_run(self, one: Record, other: Record) -> bool:
        return predicates.same_declared_run(one, self._labels_of(one), other, self._labels_of(other), self._pricer)

    def _is_only_word_on(self, event: Record, span: Record) -> bool:
        """An event that disagrees with its span is still that call, unless the span has others, for further attempts."""
        own, target = self._group[event.id], self._group[span.id]
        return len(own.views) == 1 and not target.is_wrapper and not any(view.flags & EVENT for view in target.views[:MOST_VIEWS])

    def _pair_near(self, seekers: list[Record], views: list[Record], test: Test, reason: str, own_emitter: bool = False) -> None:
        """Each seeker is tried with the views that ended nearest to it. In a crowd, those left over try again."""
        group = self._group
        if len({group[view.id] for view in views}) < 2:
            return
        for _ in range(MOST_ROUNDS):
            lanes: dict[str, list[Record]] = defaultdict(list)
            for view in views:
                lanes[view_of(view).emitter].append(view)
            pairs = []
            for seeker in seekers:
                for emitter, lane in islice(lanes.items(), MOST_EMITTERS):
                    if own_emitter or emitter != view_of(seeker).emitter:
                        place = bisect_left(lane, seeker.end, key=_END)
                        pairs += [
                            (seeker, view)
                            for view in lane[max(0, place - NEAREST) : place + NEAREST]
                            if group[view.id] is not group[seeker.id] and test(seeker, view)
                        ]
            joined = self._join_all(pairs, reason)
            if not joined or len(views) <= NEAREST:
                return
            seekers, views = ([view for view in some if view.id not in joined] for some in (seekers, views))

    def _join_all(self, pairs: list[Pair], reason: str) -> set[bytes]:
        joined: set[bytes] = set()
        if not pairs:
            return joined
        pairs.sort(key=lambda pair: (distance(*pair), pair[0].id, pair[1].id))
        # Parallel calls start in the same millisecond, so each gets its own partner before any is taken for a repeat.
        for repeats in (False, True):
            refused = []
            for one, other in pairs:
                first, second = self._group[one.id], self._group[other.id]
                if first is second or (reason == predicates.LACKS_USAGE and first.has_usage and second.has_usage):
                    continue
                if self._is_one_to_one(first, second, repeats):
                    self._unite(first, second, reason)
                    joined.update((one.id, other.id))
                else:
                    refused.append((one, other))
            pairs = refused
        return joined

    def _is_one_to_one(self, first: _Group, second: _Group, repeats: bool) -> bool:
        if len(first.views) + len(second.views) > MOST_VIEWS:
            return False
        repeats = repeats and 1 in (len(first.views), len(second.views))
        return all(
            view_of(one).emitter != view_of(other).emitter or self._are_nested(one, other) or (repeats and _is_repeat(one, other))
            for one in first.views
            for other in second.views
        )

    def _unite(self, first: _Group, second: _Group, reason: str) -> None:
        if len(first.views) < len(second.views):
            first, second = second, first
        first.views += second.views
        first.reasons += [*second.reasons, reason]
        first.has_usage |= second.has_usage
        for view in second.views:
            self._group[view.id] = first

    def _unwrap(self) -> list[Record]:
        """From the bottom up, a view over one successful call joins it, and a view over several becomes an aggregate."""
        group = self._group
        children: dict[bytes, list[Record]] = defaultdict(list)
        for view in self._views:
            if view.id in self._nesting:
                children[self._nesting[view.id][0].id].append(view)
        downwards = [view for view in self._views if view.id not in self._nesting]
        for view in downwards:
            downwards += children.get(view.id, ())

        wrappers: list[Record] = []
        for view in reversed(downwards):
            own, below = group[view.id], [group[child.id] for child in children.get(view.id, ())]
            if own.is_wrapper or not below:
                continue
            # It is known to be one of the calls below it, so the others are real calls too.
            if any(inner is own and not child.flags & EVENT for inner, child in zip(below, children[view.id], strict=True)):
                continue
            successes = [inner for inner in dict.fromkeys(below) if inner is not own and not inner.failed]
            if len(successes) > 1 or any(inner.is_wrapper for inner in successes):
                if own not in below:
                    own.is_wrapper = True
                    wrappers += own.views
            elif successes and own not in below:
                self._unite(own, successes[0], predicates.WRAPS)
        return wrappers


def _buckets(views: list[Record], keys: Callable[[Record], Iterable[Hashable]]) -> list[list[Record]]:
    found: dict[Hashable, list[Record]] = defaultdict(list)
    for view in views:
        for key in keys(view):
            found[key].append(view)
    return [bucket for bucket in found.values() if len(bucket) > 1]


def _equal(one: Record, other: Record) -> bool:
    return equal_counts(view_of(one).usage, view_of(other).usage)


def _event_fits(event: Record, span: Record) -> bool:
    """Some events point at their call's parent, which may be a view too."""
    counted, other = view_of(event).usage, view_of(span).usage
    return same_input(counted, other) and (bool(counted and other) or same_outcome(event, span))


def _is_repeat(one: Record, other: Record) -> bool:
    """Such as snapshots of one stream, or the spans of a callback that was registered twice."""
    first, second = view_of(one), view_of(other)
    return (
        one.start == other.start and first.ids == second.ids and bool(first.ids or (first.usage and first.usage == second.usage))
    )
