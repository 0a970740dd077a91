"""Applies the rules to some views, and so groups them into calls.

Each rule in turn pairs views, closest in time first, and one to one: a call has at most one view from an emitter, unless those
views are nested or start at the same instant. The result depends only on the views, not on their order.
"""

from typing import Final, final

from spantally.matching import rivals, rules
from spantally.matching.neighbours import Pair, pairs_near, pairs_with_one_id
from spantally.matching.rules import Rule
from spantally.matching.views import MAX_NESTING, ResolvedView
from spantally.prices import Pricer

MAX_VIEWS: Final = 32  # of one call, beside its replays
MAX_ROUNDS: Final = 64


@final
class Group:
    """The views of one call."""

    def __init__(self, view: ResolvedView) -> None:
        self.views = [view]
        self.reasons: list[str] = []
        self.has_usage = view.usage is not None
        self.has_model = view.has_model()
        self.is_failed = view.is_failed()
        self.is_wrapper = False  # it is over several calls, so its views are aggregates
        self.has_original = True
        self.doubt = rivals.SURE  # about which run its counts belong to


def group_views(views: list[ResolvedView], known_wrappers: list[ResolvedView], pricer: Pricer) -> list[Group]:
    """`views` must hold all that any of them is nested in. `known_wrappers` are over more views than could be given."""
    return _Pairing(views, pricer).run(known_wrappers)


def _by_time(view: ResolvedView) -> tuple[int, bytes, bytes]:
    return view.record.end, view.record.run, view.record.id


def _by_distance(pair: Pair) -> tuple[int, int, int]:
    return pair.distance, min(pair.one.rank, pair.other.rank), max(pair.one.rank, pair.other.rank)


@final
class _Pairing:
    def __init__(self, views: list[ResolvedView], pricer: Pricer) -> None:
        self._views = sorted(views, key=_by_time)
        self._pricer = pricer
        self._groups: list[Group] = []  # of each view, by its rank
        for view in self._views:
            view.rank = len(self._groups)
            self._groups.append(Group(view))

    def run(self, known_wrappers: list[ResolvedView]) -> list[Group]:
        by_run: dict[bytes, list[ResolvedView]] = {}
        for view in self._views:
            by_run.setdefault(view.record.run, []).append(view)
        for view in known_wrappers:
            self._group(view).is_wrapper = True
        for views in by_run.values():
            if len(views) > 1:
                self._pair_within(views)
        free = [view for view in self._views if not self._group(view).is_wrapper]
        if len(by_run) > 1:
            for rule in rules.RULES:
                if rule.looks != rules.ABOVE:
                    self._pair_near(free, rule, True)
        self._join_replays(free)
        return [self._group(view) for view in self._views if self._group(view).views[0] is view]

    def _group(self, view: ResolvedView) -> Group:
        return self._groups[view.rank]

    def _pair_within(self, views: list[ResolvedView]) -> None:
        nested: list[Pair] = []
        for view in views:
            outer, steps = view.outer, 0
            while outer is not None and outer.is_gathered and steps < MAX_NESTING:
                nested.append(Pair(view, outer))
                outer, steps = outer.outer, steps + 1
        for rule in rules.RULES:
            if rule.looks != rules.ABOVE:
                self._pair_near(views, rule, False)
            elif nested:
                self._join_all([pair for pair in nested if rule.holds(pair.one, pair.other, self._pricer)], rule)
        if nested:
            self._unwrap(views)
            self._join_all([pair for pair in nested if self._is_only_word_on(pair.one, pair.other)], rules.POINTER)

    def _is_only_word_on(self, event: ResolvedView, span: ResolvedView) -> bool:
        """An event that disagrees with its span is still that call, unless the span has others, for further attempts."""
        if not rules.points_at(event, span) or len(self._group(event).views) > 1:
            return False
        return not any(view.is_event() for view in self._group(span).views)

    def _pair_near(self, views: list[ResolvedView], rule: Rule, across_runs: bool) -> None:
        """Each view is tried with those that ended nearest to it. In a crowd, the ones that are left over try again."""
        for _ in range(MAX_ROUNDS):
            near, is_crowded = pairs_near(views, rule, across_runs)
            pairs = [
                pair
                for pair in near
                if self._group(pair.one) is not self._group(pair.other) and rule.holds(pair.one, pair.other, self._pricer)
            ]
            if across_runs and rule is rules.SIMULTANEOUS:
                self._weigh_rivals(pairs)
            joined = self._join_all(pairs, rule)
            if not joined or not is_crowded:
                return
            views = [view for view in views if view.rank not in joined]

    def _weigh_rivals(self, pairs: list[Pair]) -> None:
        choices: dict[Group, list[Pair]] = {}
        for pair in sorted(pairs, key=_by_distance):
            first, second = self._group(pair.one), self._group(pair.other)
            if first.has_usage != second.has_usage and self._can_join(first, second, rules.SIMULTANEOUS, False):
                counted_first = pair if first.has_usage else Pair(pair.other, pair.one)
                choices.setdefault(self._group(counted_first.one), []).append(counted_first)
        for group, possible in choices.items():
            group.doubt = max(group.doubt, rivals.doubt(group.views, possible))

    def _join_all(self, pairs: list[Pair], rule: Rule) -> set[int]:
        joined: set[int] = set()
        pairs.sort(key=_by_distance)
        # Parallel calls start in the same millisecond, so each gets its own partner before any is taken for a repeat.
        for allows_repeats in (False, True):
            refused: list[Pair] = []
            for pair in pairs:
                first, second = self._group(pair.one), self._group(pair.other)
                if first is second:
                    continue
                if self._can_join(first, second, rule, allows_repeats):
                    self._unite(first, second, rule.reason)
                    joined.add(pair.one.rank)
                    joined.add(pair.other.rank)
                else:
                    refused.append(pair)
            pairs = refused
        return joined

    def _can_join(self, first: Group, second: Group, rule: Rule, allows_repeats: bool) -> bool:
        if first.is_wrapper or second.is_wrapper or len(first.views) + len(second.views) > MAX_VIEWS:
            return False
        # What lacks counts or a model can join one call, and must not make one call of two.
        if (rule is rules.SIMULTANEOUS or rule is rules.NESTED_WITHOUT_USAGE) and first.has_usage and second.has_usage:
            return False
        if rule is rules.SIMULTANEOUS and max(first.doubt, second.doubt) == rivals.UNDECIDABLE:
            return False
        if rule is rules.ECHO and first.has_model and second.has_model:
            return False
        if rule is rules.NOTE and not (_is_momentary(first) or _is_momentary(second)):
            return False
        is_one_to_one = rule is not rules.PHASE and rule is not rules.ECHO and rule is not rules.NOTE
        allows_repeats = allows_repeats and (len(first.views) == 1 or len(second.views) == 1)
        yields = rule.looks != rules.ABOVE and rule is not rules.SHARED_ID
        for one in first.views:
            for other in second.views:
                if rules.are_kept_apart(one, other) or (yields and rules.contradict(one, other, self._pricer)):
                    return False
                if rule is rules.SIMULTANEOUS and rules.are_placed_apart(one, other):
                    return False
                if is_one_to_one and one.view.emitter == other.view.emitter:
                    is_allowed = rules.are_nested(one, other) or (allows_repeats and _is_repeat(one, other))
                    if not is_allowed and not (rule is rules.SHARED_ID and rules.are_app_and_proxy(one, other)):
                        return False
        return True

    def _unite(self, first: Group, second: Group, reason: str) -> None:
        if len(first.views) < len(second.views):
            first, second = second, first
        first.views.extend(second.views)
        first.reasons.extend([text for text in dict.fromkeys([*second.reasons, reason]) if text not in first.reasons])
        first.has_usage = first.has_usage or second.has_usage
        first.has_model = first.has_model or second.has_model
        first.is_failed = first.is_failed or second.is_failed
        first.has_original = first.has_original or second.has_original
        first.doubt = max(first.doubt, second.doubt)
        for view in second.views:
            self._groups[view.rank] = first

    def _unwrap(self, views: list[ResolvedView]) -> None:
        """From the bottom up, a view over one successful call joins it, and a view over several becomes an aggregate."""
        children: dict[int, list[ResolvedView]] = {}
        downwards: list[ResolvedView] = []
        for view in views:
            outer = view.outer
            if outer is None or not outer.is_gathered or rules.are_kept_apart(view, outer):
                downwards.append(view)
            else:
                children.setdefault(outer.rank, []).append(view)
        for view in downwards:
            downwards.extend(children.get(view.rank, []))
        for view in reversed(downwards):
            own, below = self._group(view), children.get(view.rank, [])
            # If it is known to be one of the calls below it, the others are real calls too.
            if own.is_wrapper or any(self._group(child) is own for child in below):
                continue
            successes = [group for group in dict.fromkeys([self._group(child) for child in below]) if not group.is_failed]
            if len(successes) > 1 or any(group.is_wrapper for group in successes):
                own.is_wrapper = True
            elif successes:
                self._unite(own, successes[0], rules.WRAPS)
            elif below and not own.has_usage and not own.is_failed and rules.ends_with(view, below[-1]):
                self._unite(own, self._group(below[-1]), rules.WRAPS_FAILURE)

    def _join_replays(self, views: list[ResolvedView]) -> None:
        """Any number of replays join one call, but a server that reuses an id must not make one call of two."""
        pairs = [
            pair
            for pair in pairs_with_one_id(views)
            if self._group(pair.one) is not self._group(pair.other)
            and not rules.are_kept_apart(pair.one, pair.other)
            and rules.shows_again(pair.one, pair.other)
        ]
        for pair in pairs:
            group = self._group(pair.one)
            if group.has_original:
                group.has_original = False
                for view in group.views:
                    view.is_replay = True
        pairs.sort(key=_by_distance)
        # Originals are taken first, so that no replay is left with only other replays while its original is known.
        for needs_original in (True, False):
            for pair in pairs:
                first, second = self._group(pair.one), self._group(pair.other)
                if first is not second and not first.has_original and (second.has_original or not needs_original):
                    self._unite(first, second, rules.REPLAY)


def _is_momentary(group: Group) -> bool:
    return all(rules.is_momentary(view.record) for view in group.views)


def _is_repeat(one: ResolvedView, other: ResolvedView) -> bool:
    """Such as snapshots of one stream, or the spans of a callback that was registered twice."""
    if one.record.start != other.record.start or one.record.run != other.record.run or one.view.ids != other.view.ids:
        return False
    return len(one.view.ids) > 0 or (one.usage is not None and one.usage == other.usage)
