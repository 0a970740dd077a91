"""Corrects one request: drops what was sent before, gives each call one owner, and gives each run's root its summary."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from msgspec import Struct, field

from spantally.annotations.owners import Edits, OwnerAttributes, edits_for
from spantally.annotations.summaries import provisional_id, summary
from spantally.cache import Memo
from spantally.model.call import Call
from spantally.model.record import Context
from spantally.otlp import edit
from spantally.otlp.envelopes import Pair, Spans, prune

NO_PARENT: Final = (b"", bytes(8))
RANDOM_BITS: Final = 56


class Sent(Struct, array_like=True, gc=False):
    """What has been forwarded of one run."""

    spans: set[bytes] = field(default_factory=set)
    owners: dict[bytes, bool] = {}  # whether each had usage to carry
    has_root: bool = False
    summarised: int | None = None  # how many calls the final summary had, or have since been reported late


class Notes(Struct, gc=False):
    """What the ledger says of one run."""

    sent: Sent
    calls: list[Call] = []
    by_view: dict[bytes, Call] = {}  # with the calls that belong to other runs
    partners: Sequence[Sent] = ()  # of the runs that it shares calls with
    undecided: tuple[bytes, ...] = ()
    ended: str | None = None
    context: Context | None = None


class Corrected(NamedTuple):
    body: bytes
    spans: int
    deferred: bytes  # a request with the aggregates that may yet become owners, and the roots whose summaries wait for them


class Corrector:
    def __init__(self, is_usage_key: Callable[[str], bool], keep_share: float = 1, for_agenta: bool = False) -> None:
        self._edits = Memo[tuple[bytes, ...], Edits](lambda keys: edits_for(keys, is_usage_key), 2048)
        self._owner = OwnerAttributes()
        self._threshold = round((1 - keep_share) * (1 << RANDOM_BITS))
        self._for_agenta = for_agenta

    def keeps(self, trace: bytes) -> bool:
        """As OpenTelemetry's samplers decide, so that all instances and samplers agree on a trace."""
        return int.from_bytes(trace[-7:]) >= self._threshold

    def correct(self, body: bytes, shapes: Any, notes: Mapping[bytes, Notes]) -> Corrected:
        """`shapes` is the same request as `wire.Traces`. Traces that have no notes are dropped."""
        request = Spans.FromString(body)
        deferred: set[tuple[bytes, bytes]] = set()
        count, is_thinned = 0, False
        for resource, shaped_resource in zip(request.resources, shapes.resource_spans, strict=True):
            for scope, shaped_scope in zip(resource.scopes, shaped_resource.scope_spans, strict=True):
                dropped = []
                for place, (span, shape) in enumerate(zip(scope.records[:], shaped_scope.spans[:], strict=True)):
                    own, span_id = notes.get(span.trace_id), span.span_id
                    if own is None or span_id in own.sent.spans or len(span_id) != 8:
                        dropped.append(place)
                    elif own.undecided and (span_id in own.undecided or span.parent in NO_PARENT):
                        deferred.add((span.trace_id, span_id))
                        dropped.append(place)
                    else:
                        own.sent.spans.add(span_id)
                        self._correct_span(span, span_id, tuple(shape.attributes.key[:]), own)
                _delete(scope.records, dropped)
                count += len(scope.records)
                is_thinned = is_thinned or bool(dropped)
        if is_thinned:
            prune(request)
        return Corrected(request.SerializeToString(), count, _only(body, deferred) if deferred else b"")

    def _correct_span(self, span: Any, span_id: bytes, keys: tuple[bytes, ...], notes: Notes) -> None:
        pairs = span.attributes
        if len(keys) != len(pairs):
            keys = tuple([Pair.FromString(pair).key for pair in pairs])
        edits, sent = self._edits[keys], notes.sent
        call = notes.by_view.get(span_id)
        added = b""
        removed: Sequence[int] = ()
        if call is not None and _is_unowned(call, notes):
            sent.owners[span_id] = call.usage is not None
            added = self._owner.of(call, edits)
            if call.usage is not None:
                removed = edits.replaced
            else:  # an aggregate may own a cost and no tokens
                _move(pairs, edits)
                removed = [place for place in edits.replaced if all(place != moved[0] for moved in edits.moved)]
        elif edits.moved:
            _move(pairs, edits)

        if span.parent in NO_PARENT and not sent.has_root and span_id != provisional_id(span.trace_id):
            sent.has_root = True
            if notes.calls:
                sent.summarised = len(notes.calls)
                added += summary(notes.calls, notes.ended, notes.context, "final", self._for_agenta)
                removed = sorted([*removed, *edits.stale_summary], reverse=True)
        for place in removed:
            del pairs[place]
        if added:
            span.MergeFromString(added)


def _is_unowned(call: Call, notes: Notes) -> bool:
    """An owner that left before the usage came is superseded, or the backend would never see those tokens."""
    for sent in (notes.sent, *notes.partners):
        for view in call.views:
            if view in sent.owners and (sent.owners[view] or call.usage is None):
                return False
    return True


def _move(pairs: Any, edits: Edits) -> None:
    for place, before, after in edits.moved:
        pair = pairs[place]
        pairs[place] = after + (pair[len(before) :] if pair.startswith(before) else edit.field(2, Pair.FromString(pair).value))


def _delete(records: Any, places: list[int]) -> None:
    if len(places) == len(records):
        del records[:]
    else:
        for place in reversed(places):
            del records[place]


def _only(body: bytes, wanted: set[tuple[bytes, bytes]]) -> bytes:
    request = Spans.FromString(body)
    for resource in request.resources:
        for scope in resource.scopes:
            _delete(
                scope.records, [place for place, span in enumerate(scope.records) if (span.trace_id, span.span_id) not in wanted]
            )
    prune(request)
    return bytes(request.SerializeToString())
