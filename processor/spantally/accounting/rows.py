"""Makes a ledger row of a merged call: applies the lookups and the prices."""

from typing import final

from spantally.accounting.revisions import Revisions
from spantally.attribution import overlaid
from spantally.matching.merge import MergedCall
from spantally.matching.views import ResolvedView, completed
from spantally.model.call import AGGREGATE, ERASED, Call
from spantally.model.record import SAMPLED, Labels
from spantally.model.route import Route
from spantally.prices import Pricer


def _by_id(view: ResolvedView) -> tuple[bytes, bytes]:
    return view.record.id, view.record.run


@final
class RowMaker:
    def __init__(self, revisions: Revisions) -> None:
        self._revisions = revisions
        self._price_revision = revisions.current_prices
        self._lookup_revision = revisions.current_lookups
        self._pricer = revisions.pricer(self._price_revision)
        lookups = revisions.lookups(self._lookup_revision)
        assert lookups is not None
        self.lookups = lookups
        self._has_lookups = bool(lookups)

    def row(self, merged: MergedCall, earlier: Call | None) -> Call:
        """`earlier` is the row that the call had, whose settings it keeps."""
        if earlier is not None and not earlier.is_spend():
            earlier = None
        labels = self._labels(merged.labels, merged.end, earlier)
        route = merged.route if labels is merged.labels else completed(merged.route, labels)
        is_failed = merged.is_failed()
        if earlier is None:
            pricer = self._pricer if merged.kind <= AGGREGATE else self._revisions.quiet_pricer(self._price_revision)
            cost, ours, terms = pricer.price(route, merged.usage, merged.claim, merged.end, labels, is_failed)
        else:
            pricer = self._revisions.pricer(earlier.price_revision)
            if _has_same_price(merged, route, labels, earlier, pricer):
                cost, ours, terms = earlier.cost, earlier.ours, earlier.terms
            else:
                cost, ours, terms = pricer.price(route, merged.usage, merged.claim, merged.end, labels, is_failed, earlier.terms)
        views = merged.views if len(merged.views) == 1 else sorted(merged.views, key=_by_id)
        call = Call(
            merged.run, [view.record.id for view in views], merged.end, labels, merged.emitters, merged.usage, is_failed,
            merged.flags & SAMPLED != 0, merged.claim, cost, ours, terms, merged.requests, merged.ids,
        )  # fmt: skip
        if len(views) > 1 and any(view.record.run != merged.run for view in views):
            call.view_runs = [view.record.run for view in views]
        call.kind = merged.kind
        call.price_revision = self._price_revision if earlier is None else earlier.price_revision
        call.lookup_revision = self._lookup_revision if earlier is None else earlier.lookup_revision
        if earlier is not None:
            call.overrides = earlier.overrides
        return call

    def relabel(self, call: Call, observed: Labels) -> None:
        """Takes a copy of a row with new overrides or lookups, and the labels that its records give."""
        labels, route = self._labels(observed, call.at, call), call.terms.route
        pricer = self._revisions.pricer(call.price_revision)
        if (
            labels != call.labels
            and pricer.quote(route, call.at, labels).terms != pricer.quote(route, call.at, call.labels).terms
        ):
            call.cost, call.ours, call.terms = pricer.price(
                route, call.usage, call.claim, call.at, labels, call.failed, call.terms
            )
        call.labels = labels

    def _labels(self, observed: Labels, at: int, earlier: Call | None) -> Labels:
        if earlier is None:
            return self.lookups.apply(observed, at) if self._has_lookups else observed
        labels = overlaid(observed, earlier.overrides)
        lookups = self._revisions.lookups(earlier.lookup_revision)
        # What a lookup gave cannot be derived again once its settings or the name that it started from are gone.
        if lookups is None or ERASED in labels.values():
            labels = overlaid(earlier.labels, labels)
        return (self.lookups if lookups is None else lookups).apply(labels, at)


def _has_same_price(merged: MergedCall, route: Route, labels: Labels, earlier: Call, pricer: Pricer) -> bool:
    if route != earlier.terms.route or merged.usage != earlier.usage or merged.claim != earlier.claim:
        return False
    if merged.is_failed() != earlier.failed:
        return False
    if merged.end == earlier.at and (labels == earlier.labels or ERASED in labels.values()):
        return True
    return pricer.quote(route, merged.end, labels).terms == pricer.quote(route, earlier.at, earlier.labels).terms
