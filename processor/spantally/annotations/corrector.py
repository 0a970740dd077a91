"""Corrects one request: drops what was sent before, gives each call one owner, and gives each run's root its summary."""

from collections.abc import Callable
from typing import Final, final

from librt.strings import BytesWriter

from spantally.annotations.notes import Notes, Sent
from spantally.annotations.owners import Edits, OwnerAttributes
from spantally.annotations.span_ids import is_root
from spantally.annotations.summaries import FINAL, Summariser, calls_in, provisional_id
from spantally.model.call import UNDECIDED, Call
from spantally.otlp.attribute_cache import ShapeCache
from spantally.otlp.edit import RequestWriter
from spantally.otlp.scanner import Scanner

EDITS_BYTES: Final = 4 << 20
BYTES_OF_ONE_EDITS: Final = 4000


@final
class Corrected:
    def __init__(self, body: bytes, records: int) -> None:
        self.body = body
        self.records = records
        # A request with the aggregates that may yet become owners, and the roots whose summaries wait for them.
        self.deferred = b""
        self.waits: dict[bytes, float] = {}  # their runs, and when the accounting looks at each again


@final
class Corrector:
    def __init__(self, is_usage_key: Callable[[str], bool], summariser: Summariser) -> None:
        self._is_usage_key = is_usage_key
        self._summariser = summariser
        self._edits: ShapeCache[Edits] = ShapeCache(EDITS_BYTES)
        self._owner = OwnerAttributes()

    def correct(self, body: bytes, notes: dict[bytes, Notes], sent: dict[bytes, Sent]) -> Corrected:
        """Spans of runs that have no notes are dropped. `sent` also has the runs that those share calls with."""
        span, corrected, deferred = Scanner(body, "traces"), RequestWriter(), RequestWriter()
        waits: dict[bytes, float] = {}
        while span.next():
            own = notes.get(span.trace_id())
            span_id = span.span_id()
            if own is None or len(span_id) != 8 or span_id in own.sent.spans:
                continue
            call = own.calls.get(span_id)
            is_first_root = not own.sent.has_root and is_root(span)
            undecided = own.undecided if is_first_root else call if call is not None and call.kind == UNDECIDED else None
            if undecided is not None:
                deferred.copy(span.outline)
                waits[own.sent.run] = min(undecided.due, waits.get(own.sent.run, undecided.due))
                continue
            own.sent.spans.add(span_id)
            own.sent.has_changed = True
            if call is not None and call.is_spend() and _is_unowned(call, own.sent, sent):
                own.sent.owners[span_id] = call.usage is not None
                self._write(span, call, own if is_first_root else None, corrected)
            else:
                self._write(span, None, own if is_first_root else None, corrected)
        result = Corrected(corrected.finish(), corrected.count)
        result.deferred, result.waits = deferred.finish(), waits
        return result

    def _write(self, span: Scanner, owned: Call | None, root_of: Notes | None, writer: RequestWriter) -> None:
        edits = self._edits.get(span.attributes, 0)
        if edits is None:
            edits = Edits(span.attributes.keys(), self._is_usage_key)
            self._edits.put(span.attributes, 0, edits, BYTES_OF_ONE_EDITS)
        if owned is None and root_of is None:
            writer.edit(span, edits.of(None, False), b"")
            return
        added = BytesWriter()
        if owned is not None:
            self._owner.write(added, owned, edits)
        has_summary = False
        # A spantally in front of this one may have sent a provisional summary that has no parent.
        if root_of is not None and not (edits.has_summary and span.span_id() == provisional_id(root_of.sent.run)):
            root_of.sent.has_root = True
            has_summary = len(root_of.totals) > 0
            if has_summary:
                root_of.sent.summarised = calls_in(root_of.totals)
                self._summariser.write(added, root_of, FINAL)
        writer.edit(span, edits.of(owned, has_summary), added.getvalue())


def _is_unowned(call: Call, own: Sent, sent: dict[bytes, Sent]) -> bool:
    """An owner that left before the usage came is superseded, or the backend would never see those tokens."""
    if len(call.views) == 1:
        return True
    for place, view in enumerate(call.views):
        had_usage = (own if call.view_runs is None else sent[call.view_runs[place]]).owners.get(view)
        if had_usage is not None and (had_usage or call.usage is None):
            return False
    return True
