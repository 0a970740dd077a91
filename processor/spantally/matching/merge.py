"""A call before it is priced: its views, merged field by field."""

from typing import final

from mypy_extensions import mypyc_attr

from spantally.matching.pairing import Group
from spantally.matching.views import ResolvedView, completed
from spantally.model.call import MODEL_CALL
from spantally.model.record import EVENT, FAILED, IMPORTED, UNTRACED, Labels
from spantally.model.route import REPORTED, Claim
from spantally.model.usage import Usage, fullest
from spantally.prices import Pricer
from spantally.prices.routes import merge_routes


@final
@mypyc_attr(acyclic=True)
class MergedCall:
    """Starts as a call that has this one view."""

    def __init__(self, view: ResolvedView) -> None:
        self.views = [view]  # outermost first
        self.run = view.record.run
        self.labels = view.labels
        self.emitters = view.view.emitter
        self.route = view.route
        self.usage = view.usage
        self.claim = view.claim
        self.flags = view.record.flags  # of any of its views, but IMPORTED only if all are
        self.end = view.record.end
        self.ids = view.view.ids
        self.requests = 1
        self.kind = MODEL_CALL

    def is_failed(self) -> bool:
        return self.flags & FAILED != 0


def outermost_first(view: ResolvedView) -> tuple[int, int, int, int]:
    return view.record.flags & EVENT, view.record.start, -view.record.end, view.rank


def _claim_to_own(view: ResolvedView) -> tuple[int, int, bytes]:
    """A call belongs to the run of its view with ancestry."""
    record = view.record
    ancestry = 0 if record.flags & UNTRACED else 1 if not record.parent else 2 if record.flags & EVENT else 3
    return -ancestry, record.start - record.end, record.run


def _strength(claim: Claim) -> tuple[bool, int, str, str]:
    return claim.provenance == REPORTED, claim.amount, claim.currency, claim.source


def merge(group: Group, pricer: Pricer) -> MergedCall:
    """A replay is one of the call's views only if it brings counts or a cost, since there may be any number of them."""
    views = sorted(group.views, key=outermost_first)
    originals = [view for view in views if not view.is_replay] or views[:1]
    owner = min(originals, key=_claim_to_own)
    # The innermost span is nearest to the provider. Events come last: they may be sent well after the answer.
    nearest = [view for view in reversed(originals) if not view.is_event()] + [view for view in originals if view.is_event()]
    call = MergedCall(nearest[0])
    call.views, call.run = originals, owner.record.run
    call.labels = merged_labels(originals, call.run)
    for view in nearest[1:]:
        _include(call, view)
        call.flags |= view.record.flags
    for view in [view for view in views if view.is_replay and view is not originals[0]]:
        if _include(call, view):
            originals.append(view)
            nearest.append(view)
    if not all(view.record.flags & IMPORTED for view in originals):
        call.flags &= ~IMPORTED
    call.emitters = " + ".join(sorted({view.view.emitter for view in nearest}))
    call.ids = tuple(sorted({text for view in nearest for text in view.view.ids}))
    routes = tuple([(view.view.route, view.usage is not None) for view in nearest])
    call.route = completed(merge_routes(routes, pricer), call.labels)
    return call


def _include(call: MergedCall, view: ResolvedView) -> bool:
    """True if the view added something."""
    usage: Usage | None = call.usage
    claim = call.claim
    if view.usage is not None:
        call.usage = view.usage if usage is None else fullest(usage, view.usage)
    if view.claim is not None and (claim is None or _strength(view.claim) > _strength(claim)):
        call.claim = view.claim
    return call.usage != usage or call.claim != claim


def merged_labels(views: list[ResolvedView], run: bytes) -> Labels:
    """What any view says itself comes before what is inherited, the call's own run before others, and outer views first."""
    own = [view.above.layers(view.record) for view in reversed(views) if view.record.run == run]
    foreign = [view.above.layers(view.record) for view in reversed(views) if view.record.run != run]
    labels: Labels = {}
    for some in (foreign, own):
        for rank in range(3):
            for layers in some:
                labels.update(layers[rank])
    for layers in foreign + own:
        labels.update(layers[3])
    return labels
