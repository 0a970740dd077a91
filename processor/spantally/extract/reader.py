"""Reads export requests into records. No record can cost more than itself."""

import re
from typing import Final, cast

from msgspec import Struct, field

from spantally.dialects.table import Table, built_in_table
from spantally.extract.extractor import Form
from spantally.extract.fields import Picked
from spantally.extract.planner import Planner, Scope
from spantally.extract.resource import Origins, digest
from spantally.extract.settings import Attribution, ReadSettings
from spantally.extract.values import Values, as_text
from spantally.model.record import EVENT, FAILED, REMOTE_PARENT, SAMPLED, UNTRACED, VOUCHED, Labels, Origin, Record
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

UNKNOWN_DIALECT = Cause(
    "unknown_dialect",
    "A record had keys that look like token counts, and no dialect reads them.",
    "If these are a model call's counts, add a row under `dialects` that names the keys. See docs/dialects.md.",
)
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
DAY: Final = 86_400 * 10**9
MOST_EMITTERS: Final = 1000
THRESHOLD: Final = re.compile(r"(?:^|,)\s*ot=(?:[^,]*;)?th:0*[1-9a-f]")


class Batch(Struct):
    records: list[Record] = field(default_factory=list)
    rejected: int = 0
    message: str = ""  # why the first of the rejected was


class _BadId(Exception):
    pass


class Reader:
    """One for each encoding. Raises ValueError if the settings' dialects or keys are faulty."""

    def __init__(self, settings: ReadSettings, problems: Problems, decode: Decode) -> None:
        table = Table(settings.dialects) if settings.dialects else built_in_table()
        attribution = Attribution(settings)
        self._table, self._problems, self._values = table, problems, Values(decode)
        self._planner = Planner(table, attribution, self._values, problems)
        self._origins = Origins(table.common.labels, attribution, self._values)
        self.seen: dict[str, int] = {}

        groups = [*self._origins.labels.values()]
        for dialect in table.dialects:
            groups += self._planner.label_sources(dialect, "agent").values()
            groups += [dialect.fields.get(name, ()) for name in ("ids", "run")]
        sources = {source for group in groups for source in group if source.table is None and source.key[:1] not in "$"}
        # Each is `key` or `key#path`.
        self.credential_keys = frozenset(source.spelled.partition("~")[0] for source in attribution.credentials)
        self.identity_keys = frozenset(source.spelled.partition("~")[0] for source in sources) - self.credential_keys

    def is_usage_key(self, key: str) -> bool:
        """Whether a dialect, the user's included, keeps counts or costs under this attribute."""
        return key in self._table.usage_keys

    def read_traces(self, request: TraceRequest, now: float, tenant: str | None = None) -> Batch:
        batch = Batch()
        for resource_index, resource in enumerate(request.resource_spans):
            origin = self._origin(request, resource_index, resource.resource)
            for scope_index, scoped in enumerate(resource.scope_spans):
                self._read_spans(scoped, origin, now, batch, request, (resource_index, scope_index))
        return self._finish(batch, tenant)

    def read_logs(self, request: LogRequest, now: float, tenant: str | None = None) -> Batch:
        batch = Batch()
        for resource_index, resource in enumerate(request.resource_logs):
            origin = self._origin(request, resource_index, resource.resource)
            for scope_index, scoped in enumerate(resource.scope_logs):
                scope = self._planner.event_scopes[scoped.scope.name]
                for index, entry in enumerate(scoped.log_records):
                    try:
                        record = self._read_event(
                            entry, scope, origin, now, tenant, request, (resource_index, scope_index, index)
                        )
                    except Exception as error:
                        self._reject(batch, scope.name, error)
                    else:
                        if record is not None:
                            batch.records.append(record)
        return self._finish(batch, tenant)

    def _read_spans(
        self, scoped: ScopeSpans, origin: Origin, now: float, batch: Batch, request: object, place: tuple[int, int]
    ) -> None:
        scope, spans = self._planner.span_scopes[scoped.scope.name], scoped.spans
        emitter, plans, append = scope.name, scope.plans, batch.records.append
        self._count(emitter, len(spans))
        for index, span in enumerate(spans[:]):
            try:
                run, span_id, parent = span.trace_id, span.span_id, span.parent_span_id
                if len(run) != 16 or len(span_id) != 8 or run == NO_TRACE or span_id == NO_SPAN:
                    raise _BadId
                flags = 0
                if len(parent) != 8 or parent == NO_SPAN:
                    if parent.strip(b"\0"):
                        raise _BadId
                    parent = b""
                elif span.flags & KNOWN_REMOTE == KNOWN_REMOTE:
                    flags = REMOTE_PARENT

                columns = span.attributes
                keys, raws = tuple(columns.key[:]), columns.value
                if len(keys) != len(raws):
                    columns = cast(Realignable, request).realigned(*place, index)
                    keys, raws = tuple(columns.key), columns.value
                take, needs_name, pick_tested, forms, _ = plans[keys]
                picked = take(raws) + ((None, span.name, span.status.code == STATUS_ERROR) if needs_name else (None,))
                form = forms[pick_tested(picked)]
                record = Record(run, span_id, parent, form.role, flags, form.labels[form.pick_labels(picked)], origin, now)

                if not form.is_simple:
                    self._describe(record, form, picked, span, emitter)
                view = record.view
                if view is not None or not parent or record.context is not None:
                    start, end = span.start_time_unix_nano, span.end_time_unix_nano
                    if not EARLIEST < start <= end < LATEST:
                        start, end = self._mend_times(start, end, record, emitter)
                    if form.has_duration and start == end:
                        start -= form.duration(picked, emitter)
                    record.start, record.end = start, end
                    if span.status.code == STATUS_ERROR or (
                        form.looks_for_exceptions and any(as_text(event.name) == "exception" for event in span.events)
                    ):
                        record.flags |= FAILED
                    if view is not None and (state := span.trace_state) and _shows_sampling(state):
                        record.flags |= SAMPLED
                append(record)
            except Exception as error:
                self._reject(batch, emitter, error)

    def _read_event(
        self,
        entry: LogRecord,
        scope: Scope,
        origin: Origin,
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
        take, _, pick_tested, forms, layout = scope.plans[keys]
        picked = take(raws)
        # The attribute comes first, because Codex puts a source location in the field.
        name = (layout.event_name is not None and self._values.texts[picked[layout.event_name]]) or as_text(entry.event_name)
        picked += (None, name, False)
        form = forms[pick_tested(picked)]
        if form.is_simple:
            self._count(scope.name, 1)
            return None

        emitter = f"{scope.name}:{name}"
        self._count(emitter, 1)
        record = Record(entry.trace_id, b"", entry.span_id, form.role, EVENT, form.labels[form.pick_labels(picked)], origin, now)
        self._describe(record, form, picked, entry, emitter)
        if record.view is None and record.context is None:
            return None
        sent = entry.time_unix_nano
        if not EARLIEST < sent < LATEST:
            sent = entry.observed_time_unix_nano or sent
        record.start, record.end = self._mend_times(sent, sent, record, emitter)
        if form.has_duration:
            record.start -= form.duration(picked, emitter)
        self._identify(record, form, picked, sent, emitter, tenant)
        return record

    def _identify(self, event: Record, form: Form, picked: Picked, sent: int, emitter: str, tenant: str | None) -> None:
        """Gives an event an id, and a run if it has no trace. Both are the same when it is delivered again."""
        trace, span = (given if given.strip(b"\0") else b"" for given in (event.run, event.parent))
        if len(trace) not in (0, 16) or len(span) not in (0, 8):
            raise _BadId
        view, group = event.view, form.run.texts(form.run.pick(picked)).get("run")
        spend = view and (
            view.ids,
            view.route.model,
            view.usage and view.usage.counts(),
            view.claim and view.claim.amount,
        )
        context = event.context and (event.context.used, event.context.window, event.context.model)
        identity = (
            sent,
            trace,
            span,
            emitter,
            event.origin.process,
            tenant,
            group,
            form.sequence.every_text(picked),
            spend,
            context,
        )
        event.id = digest(8, *identity)
        event.parent = span if trace else b""
        if not trace:
            event.flags |= UNTRACED
            group = group or event.labels.get("session") or event.origin.labels.get("session")
            # An event with no time of its own must not change runs when it comes again on another day.
            day = sent // DAY
            event.run = digest(16, tenant, event.origin.labels.get("service"), group, day) if group else digest(16, *identity)

    def _describe(self, record: Record, form: Form, picked: Picked, entry: Entry, emitter: str) -> None:
        if form.has_view:
            form.describe(record, picked, emitter)
            if entry.dropped_attributes_count:
                self._problems.note(DROPPED_ATTRIBUTES, emitter)
        if form.has_context:
            record.context = form.context(picked, record.view, emitter)
        if form.unread:
            self._problems.note(UNKNOWN_DIALECT, emitter, form.unread)

    def _mend_times(self, start: int, end: int, record: Record, emitter: str) -> tuple[int, int]:
        believable = [time for time in (start, end) if EARLIEST < time < LATEST]
        if not believable and record.view is not None:
            self._problems.note(BAD_TIME, emitter)
        time = max(believable) if believable else int(record.arrived * 1e9)
        return time, time

    def _origin(self, request: object, index: int, resource: Attributed) -> Origin:
        columns = resource.attributes
        keys, raws = columns.key, columns.value
        if len(keys) != len(raws):
            columns = cast(Realignable, request).realigned(index)
            keys, raws = columns.key, columns.value
        try:
            return self._origins.of(keys, raws)
        except Exception as error:
            self._problems.note(UNREADABLE, "", f"a resource: {type(error).__name__}")
            return Origin(0, {})

    def _count(self, emitter: str, count: int) -> None:
        seen = self.seen
        if emitter not in seen and len(seen) >= MOST_EMITTERS:
            emitter = OVERFLOW
        seen[emitter] = seen.get(emitter, 0) + count

    def _reject(self, batch: Batch, emitter: str, error: Exception) -> None:
        cause, detail = (BAD_ID, "") if isinstance(error, _BadId) else (UNREADABLE, type(error).__name__)
        self._problems.note(cause, emitter, detail)
        batch.rejected += 1
        batch.message = batch.message or f"{cause.meaning} {cause.advice}"

    def _finish(self, batch: Batch, tenant: str | None) -> Batch:
        self._values.forget_documents()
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
