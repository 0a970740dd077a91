"""A view as its run completes it: with its ancestors, the labels that it inherits, and the counts that it really means."""

from typing import Final, final

from msgspec.structs import replace

from spantally.attribution import Ancestors
from spantally.model.call import Call
from spantally.model.record import (
    CACHE_PROVEN_APART,
    CACHE_UNPROVEN,
    EVENT,
    FAILED,
    REASONING_PROVEN_APART,
    REASONING_UNPROVEN,
    Labels,
    Record,
    View,
)
from spantally.model.route import Route
from spantally.model.usage import Usage

# Relations between views are followed this far up.
MAX_NESTING: Final = 32


@final
class ResolvedView:
    """A view of a call, or an aggregate."""

    def __init__(self, record: Record, view: View, above: Ancestors, usage: Usage | None) -> None:
        self.record = record
        self.view = view
        self.above = above
        self.usage = usage
        self.claim = view.claim
        self.labels = above.labels_of(record)
        self.route = completed(view.route, self.labels)
        self.outer: ResolvedView | None = None  # the nearest view that it is nested in
        self.holder: ResolvedView | None = None  # the nearest view or aggregate above it, whatever is between
        self.earlier: Call | None = None  # the ledger's row for it before this step
        self.is_dirty = False  # it is new, or what it depends on has changed
        self.is_gathered = False  # it is being matched in this step
        self.has_candidates = False
        self.is_pending = False  # as an aggregate, it is to be decided in this step
        self.is_partly_read = False  # so many calls lie below it that only some are known
        self.calls_below: list[Call] | None = None
        self.rank = 0  # its place in time among the views that are being paired
        self.is_replay = False  # it only shows another view's answer again

    def is_event(self) -> bool:
        return self.record.flags & EVENT != 0

    def is_failed(self) -> bool:
        return self.record.flags & FAILED != 0

    def is_instant(self) -> bool:
        return self.record.start == self.record.end

    def has_model(self) -> bool:
        return self.view.route.model is not None

    def is_below(self, other: "ResolvedView") -> bool:
        holder = self.holder
        for _ in range(MAX_NESTING):
            if holder is None or holder is other:
                break
            holder = holder.holder
        return holder is other


def completed(route: Route, labels: Labels) -> Route:
    """Some emitters name the provider or the model only on an ancestor."""
    if "provider" in labels and route.provider is None:
        route = replace(route, provider=labels["provider"])
    if "model" in labels and route.model is None:
        route = replace(route, requested=labels["model"])
    return route


def with_habits(record: Record, usage: Usage, habits: int) -> Usage:
    """What one record proves about an emitter's counts holds for its other records in the run."""
    tokens_in, tokens_out = usage.input, usage.output
    if habits & CACHE_PROVEN_APART and record.flags & CACHE_UNPROVEN:
        tokens_in = (tokens_in or 0) + usage.cache
    if habits & REASONING_PROVEN_APART and record.flags & REASONING_UNPROVEN:
        tokens_out = (tokens_out or 0) + (usage.reasoning or 0)
    return Usage(tokens_in, tokens_out, usage.cache_read, usage.cache_write, usage.reasoning, usage.details)
