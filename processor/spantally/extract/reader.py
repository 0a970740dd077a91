"""Reads export requests into records. No record can cost more than itself."""

import re
import sys
from datetime import UTC, datetime
from typing import Final, final

from librt.strings import read_i64_le

from spantally.dialects.table import Table, built_in_table
from spantally.extract.events import BadId
from spantally.extract.extractor import Extractor
from spantally.extract.layout import labels_of
from spantally.extract.picked import Picked
from spantally.extract.planner import Planner
from spantally.extract.plans import Scope
from spantally.extract.resource import Resource, Resources
from spantally.extract.settings import LabelSources, ReadSettings
from spantally.extract.unpacking import Unpacker
from spantally.extract.values import Values
from spantally.model.record import EVENT, FAILED, REMOTE_PARENT, SAMPLED, VOUCHED, LabelSet, Origin, Record
from spantally.model.times import DAY
from spantally.otlp import tags
from spantally.otlp.scanner import Scanner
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

ALL: Final[int] = sys.maxsize >> 2
# The years 2000 and 2100, in Unix nanoseconds.
EARLIEST: Final = 946_684_800 * 10**9
LATEST: Final = 4_102_444_800 * 10**9
MAX_AGE: Final = 3 * 365 * DAY
MAX_EMITTERS: Final = 1000
THRESHOLD: Final = re.compile(rb"(?:^|,)\s*ot=(?:[^,]*;)?th:0*[1-9a-f]")


@final
class Batch:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.rejected = 0
        self.message = ""  # why the first of the rejected was
        self.has_more = False  # the scanner was stopped before the request's end


@final
class Reader:
    """Raises ValueError if the settings' dialects or keys are faulty."""

    def __init__(self, settings: ReadSettings, problems: Problems) -> None:
        table = Table(settings.dialects) if settings.dialects else built_in_table()
        label_sources = LabelSources(settings)
        self._table, self._problems, self._values = table, problems, Values()
        self._planner = Planner(table, label_sources, self._values, problems)
        self._resources = Resources(table.common.labels, label_sources, self._values, self._planner.lookalikes)
        self._unpacker = Unpacker()
        self._latest = 0
        self._earliest = 0  # the plausible times, for the request in hand
        self.seen: dict[str, int] = {}

        groups = [*self._resources.labels.values()]
        self.user_keys: set[str] = set()
        for dialect in table.dialects:
            labels = label_sources.labels(labels_of(dialect, of_agent=True))
            groups += labels.values()
            self.user_keys.update([source.key for source in labels.get("user", ()) if source.plain])
            groups += [dialect.fields.get(name, ()) for name in ("ids", "run")]
        sources = {source for group in groups for source in group if source.table is None and source.key[:1] not in "$"}
        # Each is `key` or `key#path`.
        self.credential_keys = frozenset(source.spelled.partition("~")[0] for source in label_sources.credentials)
        self.identity_keys = frozenset(source.spelled.partition("~")[0] for source in sources) - self.credential_keys

    def is_usage_key(self, key: str) -> bool:
        """Whether a dialect, the user's included, keeps counts or costs under this attribute."""
        return key in self._table.usage_keys

    def read(self, scanner: Scanner, now: float, tenant: str | None, max_records: int) -> Batch:
        """Goes on from where the scanner is. Raises MalformedRequest."""
        batch, picked = self._start(now), Picked(scanner, scanner.attributes)
        scopes = self._planner.event_scopes if scanner.is_logs else self._planner.span_scopes
        has_record = scanner.next()
        while has_record:
            scope, resource = scopes[scanner.scope_name], self._resource(scanner)
            origin, count = resource.origin, 0
            while has_record and (count == 0 or not scanner.is_new_scope):
                count += 1
                try:
                    if not scanner.is_logs:
                        batch.records.append(self._read_span(scanner, picked, scope, origin, now))
                    elif (event := self._read_event(scanner, picked, scope, resource, now, tenant)) is not None:
                        batch.records.append(event)
                except Exception as error:
                    self._reject(batch, scope.name, error)
                batch.has_more = count >= max_records
                has_record = not batch.has_more and scanner.next()
            max_records -= count
            if not scanner.is_logs:
                self._count(scope.name, count)
            self._finish_scope(scope, origin)
        if unpacked := self._unpacker.take():
            self._unpacker.is_on = False
            try:
                batch.records += self.read(Scanner(unpacked, "logs"), now, tenant, ALL).records
            finally:
                self._unpacker.is_on = True
        return self._finish(batch, tenant)

    def _read_span(self, scanner: Scanner, picked: Picked, scope: Scope, origin: Origin, now: float) -> Record:
        run, span, parent, flags = scanner.trace_id(), scanner.span_id(), scanner.parent_id(), 0
        if len(run) != 16 or len(span) != 8 or not (read_i64_le(run, 0) or read_i64_le(run, 8)) or not read_i64_le(span, 0):
            raise BadId
        if len(parent) == 8 and read_i64_le(parent, 0):
            flags = REMOTE_PARENT if scanner.flags & tags.KNOWN_REMOTE == tags.KNOWN_REMOTE else 0
        elif parent:
            if parent.strip(b"\0"):
                raise BadId
            parent = b""

        plan = scope.plan(scanner.attributes)
        picked.places = plan.places
        extractor = plan.extractor(picked)
        record = Record(run, span, parent, extractor.role, flags, extractor.labels.read(picked), origin, now)
        failed = picked.has_failed()
        if not extractor.is_simple:
            failed = failed or (extractor.looks_for_exceptions and b"exception" in scanner.event_names())
            self._describe(record, extractor, picked, scanner, scope.name, failed)
        if record.view is not None or not parent or record.context is not None:
            start: int = scanner.start_time
            end: int = scanner.end_time
            if not self._earliest < start <= end < self._latest:
                start, end = self._mend_times(start, end, record, scope.name)
            if extractor.has_duration and start == end:
                start -= extractor.duration(picked, scope.name)
            record.start, record.end = start, end
            if failed:
                record.flags |= FAILED
            if record.view is not None and scanner.trace_state_size and THRESHOLD.search(scanner.trace_state()):
                record.flags |= SAMPLED
        if scanner.event_count and (record.view is None or record.view.usage is None) and extractor.dialect.is_general:
            self._unpacker.unpack(scanner, record)
        return record

    def _read_event(
        self, scanner: Scanner, picked: Picked, scope: Scope, resource: Resource, now: float, tenant: str | None
    ) -> Record | None:
        plan = scope.plan(scanner.attributes)
        picked.places = plan.places
        # The attribute comes first, because Codex puts a source location in the field.
        name = "" if plan.event_name is None else self._values.label(scanner.attributes, picked.place(plan.event_name))
        name = name or self._values.names[scanner.name()]
        picked.event_name = name.encode()
        extractor = plan.extractor(picked)
        if not extractor.has_view and extractor.dialect.is_general and self._unpacker.unpack(scanner, None):
            return None
        if extractor.is_simple:
            self._count(scope.name, 1)
            return None

        emitter, labels = f"{scope.name}:{name}", extractor.labels.read(picked)
        record = Record(scanner.trace_id(), b"", scanner.span_id(), extractor.role, EVENT, labels, resource.origin, now)
        self._describe(record, extractor, picked, scanner, emitter, failed=False)
        if record.view is None and record.context is None:
            self._count(scope.name, 1)
            return None
        self._count(emitter, 1)
        sent: int = scanner.start_time
        if not EARLIEST < sent < LATEST and scanner.end_time:
            sent = scanner.end_time
        record.start, record.end = self._mend_times(sent, sent, record, emitter)
        if extractor.has_duration:
            record.start -= extractor.duration(picked, emitter)
        plan.layout.identifiers[extractor].identify(record, picked, sent, emitter, resource, tenant)
        return record

    def _describe(
        self, record: Record, extractor: Extractor, picked: Picked, scanner: Scanner, emitter: str, failed: bool
    ) -> None:
        if extractor.has_view:
            has_dropped = scanner.dropped_attributes > 0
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

    def _resource(self, scanner: Scanner) -> Resource:
        try:
            return self._resources.of(scanner)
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
        self._unpacker.take()  # of a request that was malformed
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
            forced: dict[bytes, LabelSet] = {}
            for record in batch.records:
                text = record.label_set.text()
                if text not in forced:
                    forced[text] = LabelSet({**record.labels, "tenant": tenant})
                record.label_set = forced[text]
                record.flags |= VOUCHED
        return batch
