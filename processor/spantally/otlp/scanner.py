"""Reads the spans or log records of a protobuf request, one at a time, in one pass and in constant memory.

    scanner = Scanner(body, "traces")
    while scanner.next():
        ...  # the fields below describe this record, until the next call

It notes where things lie, and makes an object only when a method is called. A caller may stop between any two records, and go on
later. It reads what protobuf's own parser would: fields in any order, the last of a repeated scalar, the merger of a repeated
message, and nothing of unknown fields. It differs in two ways, so that one odd value cannot cost a request: texts are bytes,
whose UTF-8 is not checked, and what it never opens is not checked either (values, links, and the attributes of events
and scopes).

Only `next` and `check` raise MalformedRequest. To know that before storing any part of a large request, `check` it first with a
scanner of its own.
"""

from typing import Final, final

from librt.strings import read_i64_le, read_u32_le
from mypy_extensions import i64

from spantally.otlp import tags
from spantally.otlp.any_value import decode_value
from spantally.otlp.attributes import Attributes
from spantally.otlp.outline import Outline
from spantally.otlp.wire import MAX_UINT32, last_field, merged_field, read_field, read_int32, read_int64


@final
class Scanner:
    def __init__(self, body: bytes, signal: str) -> None:
        """`signal` is `traces` or `logs`."""
        self.data: Final = body
        self.outline: Final = Outline(body)
        self.is_logs: Final = signal == "logs"

        # True for the first record of a resource, and of a scope. `outline.resource` can key a cache of resources.
        self.is_new_resource = False
        self.is_new_scope = False
        self.resource_attributes: Final = Attributes()
        self.scope_name = b""
        self.scope_version = b""

        self.attributes: Final = Attributes()
        # Where each lies in `data`. An absent one has size zero.
        self.trace_id_at: i64 = 0
        self.trace_id_size: i64 = 0
        self.span_id_at: i64 = 0
        self.span_id_size: i64 = 0
        self.parent_id_at: i64 = 0
        self.parent_id_size: i64 = 0
        self.name_at: i64 = 0
        self.name_size: i64 = 0
        self.trace_state_at: i64 = 0
        self.trace_state_size: i64 = 0
        # Unix nanoseconds; negative past the year 2262. A log record's time and observed time are its start and end.
        self.start_time: i64 = 0
        self.end_time: i64 = 0
        self.kind: i64 = 0
        self.flags: i64 = 0
        self.status_code: i64 = 0
        self.dropped_attributes: i64 = 0
        self.event_count: i64 = 0

    def next(self) -> bool:
        outline = self.outline
        resource_number, scope_number = outline.resource_number, outline.scope_number
        if not outline.next():
            return False
        self.is_new_resource = outline.resource_number != resource_number
        self.is_new_scope = outline.scope_number != scope_number
        if self.is_new_resource:
            self.scan_resource(outline.resource)
        if self.is_new_scope:
            self._scan_scope(outline.scope)

        self.trace_id_size = self.span_id_size = self.parent_id_size = self.name_size = self.trace_state_size = 0
        self.start_time = self.end_time = self.kind = self.flags = 0
        self.status_code = self.dropped_attributes = self.event_count = 0
        self.attributes.begin(self.data)
        if self.is_logs:
            self._scan_log_record(outline.start, outline.end)
        else:
            self._scan_span(outline.start, outline.end)
        self.attributes.finish()
        return True

    def check(self, size: i64) -> bool:
        """Passes over the records in about `size` more bytes. True if some may be left."""
        stop = self.outline.end + size
        while self.next():
            if self.outline.end >= stop:
                return True
        return False

    def trace_id(self) -> bytes:
        return self.data[self.trace_id_at : self.trace_id_at + self.trace_id_size]

    def span_id(self) -> bytes:
        return self.data[self.span_id_at : self.span_id_at + self.span_id_size]

    def parent_id(self) -> bytes:
        return self.data[self.parent_id_at : self.parent_id_at + self.parent_id_size]

    def name(self) -> bytes:
        """A span's name, or a log record's event name."""
        return self.data[self.name_at : self.name_at + self.name_size]

    def trace_state(self) -> bytes:
        return self.data[self.trace_state_at : self.trace_state_at + self.trace_state_size]

    def event_names(self) -> set[bytes]:
        names: set[bytes] = set()
        data, at, end = self.data, self.outline.start, self.outline.end
        while self.event_count and at < end:
            tag, start, at = read_field(data, at, end)
            if tag == tags.SPAN_EVENT:
                first, last = last_field(data, start, at, tags.EVENT_NAME)
                names.add(data[first:last])
        return names

    def body(self) -> object:
        """A log record's body, decoded."""
        return (
            decode_value(merged_field(self.data, self.outline.start, self.outline.end, tags.LOG_BODY)) if self.is_logs else None
        )

    def _scan_span(self, at: i64, end: i64) -> None:
        data, attributes = self.data, self.attributes
        while at < end:
            tag, start, at = read_field(data, at, end)
            if tag == tags.SPAN_ATTRIBUTE:
                attributes.add(data, start, at)
            elif tag == tags.SPAN_TRACE_ID:
                self.trace_id_at, self.trace_id_size = start, at - start
            elif tag == tags.SPAN_ID:
                self.span_id_at, self.span_id_size = start, at - start
            elif tag == tags.SPAN_PARENT_ID:
                self.parent_id_at, self.parent_id_size = start, at - start
            elif tag == tags.SPAN_NAME:
                self.name_at, self.name_size = start, at - start
            elif tag == tags.SPAN_KIND:
                self.kind = read_int32(data, start, at)
            elif tag == tags.SPAN_START:
                self.start_time = read_i64_le(data, start)
            elif tag == tags.SPAN_END:
                self.end_time = read_i64_le(data, start)
            elif tag == tags.SPAN_STATUS:
                first, last = last_field(data, start, at, tags.STATUS_CODE)
                if first < last:
                    self.status_code = read_int32(data, first, last)
            elif tag == tags.SPAN_FLAGS:
                self.flags = int(read_u32_le(data, start))
            elif tag == tags.SPAN_EVENT:
                last_field(data, start, at, tags.EVENT_NAME)  # so that `event_names` cannot fail
                self.event_count += 1
            elif tag == tags.SPAN_TRACE_STATE:
                self.trace_state_at, self.trace_state_size = start, at - start
            elif tag == tags.SPAN_DROPPED_ATTRIBUTES:
                self.dropped_attributes = read_int64(data, start, at) & MAX_UINT32

    def _scan_log_record(self, at: i64, end: i64) -> None:
        data, attributes = self.data, self.attributes
        while at < end:
            tag, start, at = read_field(data, at, end)
            if tag == tags.LOG_ATTRIBUTE:
                attributes.add(data, start, at)
            elif tag == tags.LOG_TIME:
                self.start_time = read_i64_le(data, start)
            elif tag == tags.LOG_OBSERVED_TIME:
                self.end_time = read_i64_le(data, start)
            elif tag == tags.LOG_TRACE_ID:
                self.trace_id_at, self.trace_id_size = start, at - start
            elif tag == tags.LOG_SPAN_ID:
                self.span_id_at, self.span_id_size = start, at - start
            elif tag == tags.LOG_EVENT_NAME:
                self.name_at, self.name_size = start, at - start
            elif tag == tags.LOG_FLAGS:
                self.flags = int(read_u32_le(data, start))
            elif tag == tags.LOG_DROPPED_ATTRIBUTES:
                self.dropped_attributes = read_int64(data, start, at) & MAX_UINT32

    def scan_resource(self, data: bytes) -> None:
        attributes = self.resource_attributes
        attributes.begin(data)
        at: i64 = 0
        while at < len(data):
            tag, inner, at = read_field(data, at, len(data))
            while tag == tags.HEADER and inner < at:
                inner_tag, start, inner = read_field(data, inner, at)
                if inner_tag == tags.RESOURCE_ATTRIBUTE:
                    attributes.add(data, start, inner)
        attributes.finish()

    def _scan_scope(self, data: bytes) -> None:
        self.scope_name = self.scope_version = b""
        at: i64 = 0
        while at < len(data):
            tag, inner, at = read_field(data, at, len(data))
            while tag == tags.HEADER and inner < at:
                inner_tag, start, inner = read_field(data, inner, at)
                if inner_tag == tags.SCOPE_NAME:
                    self.scope_name = data[start:inner]
                elif inner_tag == tags.SCOPE_VERSION:
                    self.scope_version = data[start:inner]
