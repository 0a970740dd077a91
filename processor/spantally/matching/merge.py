"""A call before it is priced: its views, merged field by field."""

from collections.abc import Sequence
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from spantally.attribution import Line
from spantally.model.record import EVENT, FAILED, Labels, Record, View
from spantally.model.route import REPORTED, Claim, Route
from spantally.model.usage import Usage, fullest
from spantally.prices import Pricer
from spantally.prices.routes import merge_routes


class Draft(Struct, gc=False):
    views: list[Record]  # outermost first
    ids: tuple[bytes, ...]  # the same, sorted
    labels: Labels
    emitters: str
    route: Route
    usage: Usage | None
    claim: Claim | None
    flags: int  # of any of its views
    end: int
    lines: list[Line]  # above each of its views in this run
    reasons: tuple[str, ...] = ()  # the rules that made its views one call
    requests: int = 1

    @property
    def failed(self) -> bool:
        return bool(self.flags & FAILED)


def view_of(record: Record) -> View:
    return cast(View, record.view)


def outermost_first(views: Sequence[Record]) -> list[Record]:
    return sorted(views, key=lambda record: (record.flags & EVENT, record.start, -record.end, record.id))


def alone(record: Record, lines: list[Line], labels: Labels) -> Draft:
    """A call that has this one view."""
    view: View = record.view  # type: ignore[assignment]
    route = _completed(view.route, labels)
    return Draft([record], (record.id,), labels, view.emitter, route, view.usage, view.claim, record.flags, record.end, lines)


def merge(views: list[Record], lines: list[Line], labels: Labels, pricer: Pricer, reasons: tuple[str, ...] = ()) -> Draft:
    # The innermost span is nearest to the provider. Events come last: they may be sent well after the answer.
    nearest = sorted(views, key=lambda record: not record.flags & EVENT)[::-1]
    seen = [view_of(record) for record in nearest]
    usages, claims = [view.usage for view in seen if view.usage], [view.claim for view in seen if view.claim]
    flags = 0
    for record in views:
        flags |= record.flags
    return Draft(
        views,
        tuple(sorted([record.id for record in views])),
        labels,
        " + ".join(sorted({view.emitter for view in seen})),
        _completed(merge_routes(tuple([(view.route, view.usage is not None) for view in seen]), pricer), labels),
        fullest(usages) if usages else None,
        max(claims, key=lambda claim: (claim.provenance == REPORTED, claim.amount)) if claims else None,
        flags,
        nearest[0].end,
        lines,
        reasons,
    )


def _completed(route: Route, labels: Labels) -> Route:
    if route.provider is None and "provider" in labels:
        route = replace(route, provider=labels["provider"])
    if route.answered is None and route.requested is None and "model" in labels:
        route = replace(route, requested=labels["model"])
    return route
