"""The pairs that are worth trying a rule on, so that no rule has to look at all pairs."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from spantally.matching import rules
from spantally.matching.rules import Rule
from spantally.matching.views import ResolvedView

NEAREST: Final = 8  # on either side in time, from each emitter
MAX_EMITTERS: Final = 16


@final
@mypyc_attr(acyclic=True)
class Pair:
    def __init__(self, one: ResolvedView, other: ResolvedView) -> None:
        self.one = one
        self.other = other
        self.distance = rules.distance(one, other)


def pairs_near(views: list[ResolvedView], rule: Rule, across_runs: bool) -> tuple[list[Pair], bool]:
    """Takes views in order of time. Also says whether there were more pairs than it gives."""
    pairs: list[Pair] = []
    is_crowded = False
    allows_one_emitter = rule is rules.SHARED_ID or rule is rules.ECHO or rule is rules.NOTE
    is_any_time = not across_runs or rule.looks != rules.SAME_INPUT or rule is rules.DECLARED_RUN
    for bucket in _buckets(views, rule):
        seekers = [view for view in bucket if view.usage is None] if rule.looks == rules.SAME_MOMENT else bucket
        for lane in _by_emitter(bucket) if seekers else []:
            is_crowded = is_crowded or len(lane) > NEAREST
            for seeker in seekers:
                if allows_one_emitter or seeker.view.emitter != lane[0].view.emitter:
                    for view in _nearest(lane, seeker):
                        if (view.record.run != seeker.record.run) == across_runs and (is_any_time or _is_near(view, seeker)):
                            pairs.append(Pair(seeker, view))
    return pairs, is_crowded


def _is_near(one: ResolvedView, other: ResolvedView) -> bool:
    """Views in two runs with equal counts are twins only if the index can find one from the other."""
    return min(abs(one.record.start - other.record.start), abs(one.record.end - other.record.end)) <= rules.COUNTS_REACH


def pairs_with_one_id(views: list[ResolvedView]) -> list[Pair]:
    """In both directions. An original may be far from its many replays, so it is sought among the others alone too."""
    pairs: list[Pair] = []
    for bucket in _buckets(views, rules.SHARED_ID):
        originals = [view for view in bucket if not rules.may_be_replay(view)]
        for seeker in bucket:
            pairs.extend([Pair(seeker, view) for view in _nearest(bucket, seeker)])
            if len(bucket) > NEAREST:
                pairs.extend([Pair(seeker, view) for view in (bucket[0], *_nearest(originals, seeker)) if view is not seeker])
    return pairs


def _buckets(views: list[ResolvedView], rule: Rule) -> list[list[ResolvedView]]:
    """Views that the rule could pair share a bucket."""
    if rule.looks == rules.SAME_MOMENT:
        return _moments(views)
    buckets: dict[object, list[ResolvedView]] = {}
    for view in views:
        usage = view.usage
        if rule.looks == rules.SAME_ID:
            for text in view.view.ids:
                buckets.setdefault(text, []).append(view)
        elif usage is not None:
            for size in (usage.input, usage.fresh_input) if usage.cache else (usage.input,):
                if rule is not rules.DECLARED_RUN:
                    buckets.setdefault(size, []).append(view)
                elif "run_id" in view.labels:
                    buckets.setdefault((size, view.labels["run_id"]), []).append(view)
    return [bucket for bucket in buckets.values() if len(bucket) > 1]


def _moments(views: list[ResolvedView]) -> list[list[ResolvedView]]:
    """Each service's views, cut where none ends for a while. Other emitters that a step happens to hold must not crowd them."""
    moments: list[list[ResolvedView]] = []
    latest: dict[str | None, list[ResolvedView]] = {}
    for view in views:
        service = view.record.origin.labels.get("service")
        moment = latest.get(service)
        if moment is None or view.record.end - moment[-1].record.end > rules.BARE_ENDS:
            moment = []
            latest[service] = moment
            moments.append(moment)
        moment.append(view)
    return [moment for moment in moments if len(moment) > 1]


def _by_emitter(views: list[ResolvedView]) -> list[list[ResolvedView]]:
    lanes: dict[str, list[ResolvedView]] = {}
    for view in views:
        lanes.setdefault(view.view.emitter, []).append(view)
    return list(lanes.values())[:MAX_EMITTERS]


def _nearest(lane: list[ResolvedView], seeker: ResolvedView) -> list[ResolvedView]:
    low, high = 0, len(lane)
    while low < high:
        middle = (low + high) // 2
        if lane[middle].rank < seeker.rank:
            low = middle + 1
        else:
            high = middle
    return [view for view in lane[max(0, low - NEAREST) : low + NEAREST + 1] if view is not seeker]
