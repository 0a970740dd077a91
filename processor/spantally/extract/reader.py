"""Reads export requests into records. No record can cost more than itself."""

import re
from datetime import UTC, datetime
from typing import Final, cast

from msgspec import Struct, field

from spantally.dialects.table import Table, built_in_table
from spantally.extract.events import DAY, BadId
from spantally.extract.extractor import Extractor
from spantally.extract.fields import Picked
from spantally.extract.layout import ByName, labels_of
from spantally.extract.planner import Planner, Scope
from spantally.extract.resource import Resource, Resources
from spantally.extract.settings import LabelSources, ReadSettings
from spantally.extract.values import Values, as_text
from spantally.model.record import EVENT, FAILED, REMOTE_PARENT, SAMPLED, VOUCHED, Labels, Origin, Record
from spantally.otlp.protocols import (
    STATUS_ERROR,
    Attributed,
    Decode,
    Entry,
    LogRecord,
    LogRequest,
    Realignable,
    ScopeSpans,
    Text,
    TraceRequest,
)
from spantally.problems import OVERFLOW, Cause, Problems

DROPPED_ATTRIBUTES = Cause(
    "dropped_attributes",
    "The sender dropped some attributes of a model call, so its counts, model or labels may be missing.",
    "Raise OTEL_ATTRIBUTE_COUNT_LIMIT in the sender (the default is 128), or stop recording each message as attributes.",
)
BAD_ID = Cause(
    "bad_id",
    "A record was rejected, because its trace id was not 16 bytes or a span id not 8, or one was all zeros.",
    "Fix the sender. In OTLP/JSON, ids are hex, not base64.",
)
BAD_TIME = Cause(
    "bad_time",
    "A model call had no believable time, so it is dated and priced by its arrival.",
    "Check the sender's clock, and that it sends Unix nanoseconds.",
)
ODD_DATE = Cause(
    "implausible_date",
    "Calls were dated over a day ahead or over three years back. They were counted and priced under that date.",
    "Check the sender's clock. A report without a period includes them, and one for this month does not.",
)
UNREADABLE = Cause(
    "unreadable_record",
    "A record was rejected, because reading it raised an error.",
    "Check the sender's output. If it is valid OTLP, report this as a bug in spantally, with the record.",
)

NO_TRACE: Final = bytes(16)
NO_SPAN: Final = bytes(8)
KNOWN_REMOTE: Final = 0x300
# The years 2000 and 2100, in Unix nanoseconds.
EARLIEST: Final = 946_684_800 * 10**9
LATEST: Final = 4_102_444_800 * 10**9
MAX_AGE: Final = 3 * 365 * DAY
MAX_EMITTERS: Final = 1000
THRESHOLD: Final = re.compile(r"(?:^|,)\s*ot=(?:[^,]*;)?th:0*[1-9a-f]")


class Batch(Struct):
    records: list[Record] = field(default_factory=list)
    rejected: int = 0
    message: str = ""  # why the first of the rejected was


class Reader:
    """One for each encoding. Raises ValueError if the settings' dialects or keys are faulty."""

    def __init__(self, settings: ReadSettings, problems: Problems, decode: Decode) -> None:
        table = Table(settings.dialects) if settings.dialects else built_in_table()
        label_sources = LabelSources(settings)
        self._table, self._problems, self._values = table, problems, Values(decode)
        self._planner = Planner(table, label_sources, self._values, problems)
        self._resources = Resources(table.common.labels, label_sources, self._values, self._planner.lookalikes)
        self._earliest = self._latest = 0  # the plausible times, for the request in hand
        self.seen: dict[str, int] = {}

        groups = [*self._resources.labels.values()]
        for dialect in table.dialects:
            groups += label_sources.labels(labels_of(dialect, of_agent=True)).values()
            groups += [dialect.fields.get(name, ()) for name in ("ids", "run")]
        sources = {source for group in groups for source in group if source.table is None and source.key[:1] not in "$"}
        # Each is `key` or `key#path`.
        self.credential_keys = frozenset(source.spelled.partition("~")[0] for source in label_sources.credentials)
        self.identity_keys = frozenset(source.spelled.partition("~")[0] for source in sources) - self.credential_keys

    def is_usage_key(self, key: str) -> bool:
        """Whether a dialect, the user's included, keeps counts or costs under this attribute."""
        return key in self._table.usage_keys

    def read_traces(self, request: TraceRequest, now: float, tenant: str | None = None) -> Batch:
        batch = self._start(now)
        for resource_index, sourced in enumerate(request.resource_spans):
            origin = self._resource(request, resource_index, sourced.resource).origin
            for scope_index, scoped in enumerate(sourced.scope_spans):
                self._read_spans(scoped, origin, now, batch, request, (resource_index, scope_index))
        return self._finish(batch, tenant)

    def read_logs(self, request: LogRequest, now: float, tenant: str | None = None) -> Batch:
        batch = self._start(now)
        for resource_index, sourced in enumerate(request.resource_logs):
            resource = self._resource(request, resource_index, sourced.resource)
            for scope_index, scoped in enumerate(sourced.scope_logs):
                scope = self._planner.event_scopes[scoped.scope.name]
                for index, entry in enumerate(scoped.log_records):
                    place = (resource_index, scope_index, index)
                    try:
                        record = self._read_event(entry, scope, resource, now, tenant, request, place)
                    except Exception as error:
                        self._reject(batch, scope.name, error)
                    else:
                        if record is not None:
                            batch.records.append(record)
                self._finish_scope(scope, resource.origin)
        return self._finish(batch, tenant)

    def _read_spans(
        self, scoped: ScopeSpans, origin: Origin, now: float, batch: Batch, request: object, place: tuple[int, int]
    ) -> None:
        scope, spans = self._planner.span_scopes[scoped.scope.name], scoped.spans
        emitter, plans, append = scope.name, scope.plans, batch.records.append
        earliest, latest = self._earliest, self._latest
        self._count(emitter, len(spans))
        for index, span in enumerate(spans[:]):
            try:
                run, span_id, parent = span.trace_id, span.span_id, span.parent_span_id
                if len(run) != 16 or len(span_id) != 8 or run == NO_TRACE or span_id == NO_SPAN:
                    raise BadId
                flags = 0
                if len(parent) != 8 or parent == NO_SPAN:
                    if parent.strip(b"\0"):
                        raise BadId
                    parent = b""
                elif span.flags & KNOWN_REMOTE == KNOWN_REMOTE:
                    flags = REMOTE_PARENT

                columns = span.attributes
                keys, raws = tuple(columns.key[:]), columns.value
                if len(keys) != len(raws):
                    columns = cast(Realignable, request).realigned(*place, index)
                    keys, raws = tuple(columns.key), columns.value
                take, needs_name, pick_tested, choices, _ = plans[keys]
                picked = take(raws) + ((None, span.name, span.status.code == STATUS_ERROR) if needs_name else (None,))
                extractor = choices[pick_tested(picked)]
                if isinstance(extractor, ByName):
                    if not needs_name:
                        picked += (span.name, span.status.code == STATUS_ERROR)
                    extractor = extractor.extractors[extractor.pick(picked)]
                labels = extractor.labels[extractor.pick_labels(picked)]
                record = Record(run, span_id, parent, extractor.role, flags, labels, origin, now)

                failed = False
                if not extractor.is_simple:
                    failed = span.status.code == STATUS_ERROR or (
                        extractor.looks_for_exceptions and any(as_text(event.name) == "exception" for event in span.events)
                    )
                    self._describe(record, extractor, picked, span, emitter, failed)
                view = record.view
                if view is not None or not parent or record.context is not None:
                    start, end = span.start_time_unix_nano, span.end_time_unix_nano
                    if not earliest < start <= end < latest:
                        start, end = self._mend_times(start, end, record, emitter)
                    if extractor.has_duration and start == end:
                        start -= extractor.duration(picked, emitter)
                    record.start, record.end = start, end
                    if failed or (extractor.is_simple and span.status.code == STATUS_ERROR):
                        record.flags |= FAILED
                    if view is not None and (state := span.trace_state) and _shows_sampling(state):
                        record.flags |= SAMPLED
                append(record)
            except Exception as error:
                self._reject(batch, emitter, error)
        self._finish_scope(scope, origin)

    def _read_event(
        self,
        entry: LogRecord,
        scope: Scope,
        resource: Resource,
        now: float,
        tenant: str | None,
        request: object,
        place: tuple[int, ...],
    ) -> Record | None:
        columns = entry.attributes
        keys, raws = tuple(columns.key[:]), columns.value
        if len(keys) != len(raws):
            columns = cast(Realignable, request).realigned(*place)
            keys, raws = tuple(columns.key), columns.value
        take, _, pick_tested, choices, layout = scope.plans[keys]
        picked = take(raws)
        # The attribute comes first, because Codex puts a source location in the field.
        name = layout.event_name is not None and self._values.labels[picked[layout.event_name]]
        name = name or self._values.names[entry.event_name]
        picked += (None, name, False)
        extractor = choices[pick_tested(picked)]
        if isinstance(extractor, ByName):
            extractor = extractor.extractors[extractor.pick(picked)]
        if extractor.is_simple:
            self._count(scope.name, 1)
            return None

        emitter = f"{scope.name}:{name}"
        labels = extractor.labels[extractor.pick_labels(picked)]
        record = Record(entry.trace_id, b"", entry.span_id, extractor.role, EVENT, labels, resource.origin, now)
        self._describe(record, extractor, picked, entry, emitter, failed=False)
        if record.view is None and record.context is None:
            self._count(scope.name, 1)
            return None
        self._count(emitter, 1)
        sent = entry.time_unix_nano
        if not EARLIEST < sent < LATEST:
            sent = entry.observed_time_unix_nano or sent
        record.start, record.end = self._mend_times(sent, sent, record, emitter)
        if extractor.has_duration:
            record.start -= extractor.duration(picked, emitter)
        layout.identifiers[extractor].identify(record, picked, sent, emitter, resource, tenant)
        return record

    def _describe(self, record: Record, extractor: Extractor, picked: Picked, entry: Entry, emitter: str, failed: bool) -> None:
        if extractor.has_view:
            has_dropped = entry.dropped_attributes_count > 0
            extractor.describe(record, picked, emitter, failed or has_dropped)
            if has_dropped and (record.view is not None or not extractor.is_audited):
                self._problems.note(DROPPED_ATTRIBUTES, emitter)
        if extractor.has_context:
            record.context = extractor.context(picked, record.view, emitter)
        if extractor.is_audited and record.view is None:
            extractor.audit(picked)

    def _mend_times(self, start: int, end: int, record: Record, emitter: str) -> tuple[int, int]:
        believable = [time for time in (start, end) if EARLIEST < time < LATEST]
        if len(believable) < 2 or start > end:
            start = end = max(believable) if believable else int(record.arrived * 1e9)
        if record.view is not None and not believable:
            self._problems.note(BAD_TIME, emitter)
        elif record.view is not None and not self._earliest < end < self._latest:
            self._problems.note(ODD_DATE, emitter, f"in {datetime.fromtimestamp(end // 10**9, UTC):%Y}")
        return start, end

    def _resource(self, request: object, index: int, resource: Attributed) -> Resource:
        columns = resource.attributes
        keys, raws = columns.key, columns.value
        if len(keys) != len(raws):
            columns = cast(Realignable, request).realigned(index)
            keys, raws = columns.key, columns.value
        try:
            return self._resources.of(keys, raws)
        except Exception as error:
            self._problems.note(UNREADABLE, "", f"a resource: {type(error).__name__}")
            return Resource(Origin(0, {}))

    def _count(self, emitter: str, count: int) -> None:
        seen = self.seen
        if emitter not in seen and len(seen) >= MAX_EMITTERS:
            emitter = OVERFLOW
        seen[emitter] = seen.get(emitter, 0) + count

    def _reject(self, batch: Batch, emitter: str, error: Exception) -> None:
        cause, detail = (BAD_ID, "") if isinstance(error, BadId) else (UNREADABLE, type(error).__name__)
        self._problems.note(cause, emitter, detail)
        batch.rejected += 1
        batch.message = batch.message or f"{cause.meaning} {cause.advice}"

    def _start(self, now: float) -> Batch:
        self._planner.appraiser.now = now
        self._earliest = max(EARLIEST, int(now * 1e9) - MAX_AGE)
        self._latest = min(LATEST, int(now * 1e9) + DAY)
        return Batch()

    def _finish_scope(self, scope: Scope, origin: Origin) -> None:
        scope.audit.finish()
        if scope.resemblances:
            self._planner.lookalikes.note(scope.resemblances, origin.labels.get("service", ""))

    def _finish(self, batch: Batch, tenant: str | None) -> Batch:
        self._values.documents.clear()
        if tenant is not None:
            forced: dict[int, tuple[Labels, Labels]] = {}  # the original is held, so that its id is not reused
            for record in batch.records:
                key = id(record.labels)
                if key not in forced:
                    forced[key] = record.labels, {**record.labels, "tenant": tenant}
                record.labels = forced[key][1]
                record.flags |= VOUCHED
        return batch


def _shows_sampling(trace_state: Text) -> bool:
    return THRESHOLD.search(trace_state.decode("ascii", "replace") if isinstance(trace_state, bytes) else trace_state) is not None
