"""Corrects one request: drops what was sent before, gives each call one owner, and gives each run's root its summary."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Final, NamedTuple

from msgspec import Struct, field

from spantally.annotations.owners import Edits, OwnerAttributes, edits_for
from spantally.annotations.summaries import provisional_id, summary
from spantally.model.call import Call
from spantally.model.record import Context
from spantally.otlp import MalformedRequest
from spantally.otlp.attribute_cache import ShapeCache
from spantally.otlp.edit import NO_EDITS, AttributeEdits, RequestWriter
from spantally.otlp.scanner import Scanner

NO_PARENT: Final = (b"", bytes(8))
RANDOM_BITS: Final = 56
EDITS_BYTES: Final = 4 << 20
BYTES_OF_ONE_EDITS: Final = 4000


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
        self._is_usage_key = is_usage_key
        self._edits: ShapeCache[Edits] = ShapeCache(EDITS_BYTES)
        self._owner = OwnerAttributes()
        self._threshold = round((1 - keep_share) * (1 << RANDOM_BITS))
        self._for_agenta = for_agenta

    def keeps(self, trace: bytes) -> bool:
        """As OpenTelemetry's samplers decide, so that all instances and samplers agree on a trace."""
        return int.from_bytes(trace[-7:]) >= self._threshold

    def kept_traces(self, body: bytes) -> list[bytes]:
        """The traces in a request that `correct` needs notes on."""
        scanner, ids = Scanner(body, "traces"), set()
        with suppress(MalformedRequest):  # `correct` raises it too
            while scanner.next():
                ids.add(scanner.trace_id())
        return [trace for trace in ids if len(trace) == 16 and self.keeps(trace)]

    def correct(self, body: bytes, notes: Mapping[bytes, Notes]) -> Corrected:
        """Traces that have no notes are dropped. Raises MalformedRequest."""
        scanner, corrected, deferred = Scanner(body, "traces"), RequestWriter(), RequestWriter()
        while scanner.next():
            own, span_id = notes.get(scanner.trace_id()), scanner.span_id()
            if own is None or span_id in own.sent.spans or len(span_id) != 8:
                continue
            if own.undecided and (span_id in own.undecided or scanner.parent_id() in NO_PARENT):
                deferred.copy(scanner.outline)
            else:
                own.sent.spans.add(span_id)
                self._correct_span(scanner, span_id, own, corrected)
        return Corrected(corrected.finish(), corrected.count, deferred.finish())

    def _correct_span(self, span: Scanner, span_id: bytes, notes: Notes, writer: RequestWriter) -> None:
        edits, sent = self._edits.get(span.attributes, 0), notes.sent
        if edits is None:
            edits = edits_for(span.attributes.keys(), self._is_usage_key)
            self._edits.put(span.attributes, 0, edits, BYTES_OF_ONE_EDITS)
        call = notes.by_view.get(span_id)
        added, moved = b"", edits.moved
        removed: Sequence[int] = ()
        if call is not None and _is_unowned(call, notes):
            sent.owners[span_id] = call.usage is not None
            added = self._owner.of(call, edits)
            if call.usage is not None:
                removed, moved = edits.replaced, {}
            else:  # an aggregate may own a cost and no tokens
                removed = [place for place in edits.replaced if place not in moved]

        if span.parent_id() in NO_PARENT and not sent.has_root and span_id != provisional_id(span.trace_id()):
            sent.has_root = True
            if notes.calls:
                sent.summarised = len(notes.calls)
                added += summary(notes.calls, notes.ended, notes.context, "final", self._for_agenta)
                removed = [*removed, *edits.stale_summary]
        writer.edit(span, AttributeEdits(removed, moved) if removed or moved else NO_EDITS, added)


def _is_unowned(call: Call, notes: Notes) -> bool:
    """An owner that left before the usage came is superseded, or the backend would never see those tokens."""
    for sent in (notes.sent, *notes.partners):
        for view in call.views:
            if view in sent.owners and (sent.owners[view] or call.usage is None):
                return False
    return True
