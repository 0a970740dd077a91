"""Turns OTLP/JSON into protobuf, so that all that follows has one encoding to read.

It makes one pass over the bytes, guided by OTLP's descriptors, and builds no tree. Its state is a stack of the objects and lists
that are open, so it can stop after any value and go on later.

It is lenient, as senders need: names in camel or snake case, nulls, numbers as strings, enums by name, NaN, line breaks in
strings, half an emoji, invalid UTF-8 and a byte order mark. Unknown names are passed over. A value of the wrong kind costs only
its field, unless the counting depends on that field. Then its record is left out and counted, or, above the records, the request
is malformed.
"""

from codecs import BOM_UTF8
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from spantally.otlp import MalformedRequest, schema, tags
from spantally.otlp.encode import close_field, open_field, write_field
from spantally.otlp.json_pairs import write_plain_pair
from spantally.otlp.json_scalars import is_literal, write_scalar, write_value
from spantally.otlp.json_text import (
    CLOSE_LIST,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    GROWS_TOO_MUCH,
    MAX_GROWTH,
    NOT_JSON,
    OPEN_LIST,
    OPEN_OBJECT,
    QUOTE,
    SPACE,
    literal_end,
    skip_space,
    string_content,
    string_end,
)
from spantally.otlp.schema import Field, Message

MAX_JSON_DEPTH: Final = 1000
MAX_MESSAGE_DEPTH: Final = 96  # what lies deeper is left out, since a backend's parser would refuse the request
STEP_BYTES: Final = 1 << 20
NOT_OTLP: Final = "the body is JSON, but not an OTLP export request"

# The fields that the counting depends on, by the message that has them.
_ESSENTIAL: Final = {
    "Resource": {"attributes"},
    "InstrumentationScope": {"name"},
    "Span": {"trace_id", "span_id", "parent_span_id", "name", "trace_state", "flags", "start_time_unix_nano"}
    | {"end_time_unix_nano", "attributes", "dropped_attributes_count", "events", "status"},
    "LogRecord": {"trace_id", "span_id", "event_name", "time_unix_nano", "observed_time_unix_nano"}
    | {"attributes", "dropped_attributes_count"},
    "Event": {"name"},
    "KeyValue": {"key"},
}
_ENVELOPES: Final = {
    *("TracesData", "ResourceSpans", "ScopeSpans"),
    *("LogsData", "ResourceLogs", "ScopeLogs"),
    *("MetricsData", "ResourceMetrics", "ScopeMetrics"),
}
_NOWHERE: Final = BytesWriter()  # nothing is written to it


@final
class _Frame:
    """An open object or list. It has no field if it is the request, or is being passed over."""

    def __init__(self, field: Field | None, message: Message | None, out: BytesWriter, start: i64, depth: i64) -> None:
        self.field: Final = field
        self.message: Final = message
        self.out: Final = out
        self.start: Final = start
        self.depth: Final = depth  # in messages
        self.has_own_out = False  # or else it writes straight to its parent's
        self.opened_at: i64 = 0  # where its content starts there, if it is a message
        self.is_list = False
        self.has_pairs = False
        self.is_text = False  # it stands where a string value should, and is kept as one
        self.is_empty = True
        self.spoiled_by = ""  # the name of an essential field that had to be left out


@final
class Transcoder:
    """Call `advance` until it returns False, and then take `protobuf`. Raises MalformedRequest."""

    def __init__(self, signal: str, body: bytes) -> None:
        self.protobuf = b""
        self.odd_records: Final[dict[str, int]] = {}  # how many were left out, by the field at fault
        self._data: Final = body or b"{}"
        self._is_ascii: Final = body.isascii()
        self._at: i64 = len(BOM_UTF8) if body.startswith(BOM_UTF8) else 0
        self._request: Final = schema.request_of(signal)
        self._frames: Final[list[_Frame]] = []

    def advance(self, size: i64) -> bool:
        """Goes through about `size` more bytes. True if some are left."""
        frames = self._frames
        try:
            at = self._at if frames else self._begin(self._at)
            stop = at + size
            while frames and at < stop:
                at = self._fill(frames[-1], at, stop)
        except IndexError:
            raise MalformedRequest(NOT_JSON) from None
        self._at = at
        if not frames:
            return False
        if len(frames[0].out) + sum([len(frame.out) for frame in frames if frame.has_own_out]) > at + MAX_GROWTH:
            raise MalformedRequest(GROWS_TOO_MUCH)
        return True

    def finish(self) -> bytes:
        """Goes through all that is left."""
        while self.advance(STEP_BYTES):
            pass
        return self.protobuf

    def _begin(self, at: i64) -> i64:
        data = self._data
        at = skip_space(data, at)
        if data[at] != OPEN_OBJECT:
            is_json = data[at] in (OPEN_LIST, QUOTE) or is_literal(data[at : literal_end(data, at)])
            raise MalformedRequest(NOT_OTLP if is_json else NOT_JSON)
        self._frames.append(_Frame(None, self._request, BytesWriter(), at, 0))
        return at + 1

    def _fill(self, frame: _Frame, at: i64, stop: i64) -> i64:
        """Takes members or items, until the frame closes, another opens, or it is time to stop."""
        data, message, field = self._data, frame.message, frame.field
        closer: i64 = CLOSE_LIST if frame.is_list else CLOSE_OBJECT
        while at < stop:
            if data[at] <= SPACE:
                at = skip_space(data, at)
            if data[at] == closer:
                self._close(at + 1)
                return at + 1
            if frame.is_empty:
                frame.is_empty = False
            elif data[at] != COMMA:
                raise MalformedRequest(NOT_JSON)
            else:
                at = at + 1 if data[at + 1] > SPACE else skip_space(data, at + 1)

            if frame.has_pairs and field is not None:
                end = write_plain_pair(frame.out, field.tag, data, at, self._is_ascii)
                if end:
                    at = end
                    continue
            elif not frame.is_list:
                name, at = self._name(at)
                field = None if message is None else message.by_name.get(name)
                if message is not None and message.role == schema.VALUE and len(frame.out):
                    field = None  # of an AnyValue's members, the first counts

            byte: i64 = data[at]
            if byte in (OPEN_OBJECT, OPEN_LIST):
                self._open(frame, field, at, byte == OPEN_LIST)
                return at + 1
            at = self._scalar(frame, field, at, byte == QUOTE)
        return at

    def _name(self, start: i64) -> tuple[bytes, i64]:
        """A member's name, and where its value starts."""
        data = self._data
        end = string_end(data, start)
        at = end if data[end] == COLON else skip_space(data, end)
        if data[start] != QUOTE or data[at] != COLON:
            raise MalformedRequest(NOT_JSON)
        return string_content(data, start, end, True), at + 1 if data[at + 1] > SPACE else skip_space(data, at + 1)

    def _scalar(self, frame: _Frame, field: Field | None, start: i64, is_string: bool) -> i64:
        data = self._data
        end = string_end(data, start) if is_string else literal_end(data, start)
        token = string_content(data, start, end, self._is_ascii) if is_string else data[start:end]
        if not is_string and not is_literal(token):
            raise MalformedRequest(NOT_JSON)
        if field is None or (not is_string and token == b"null"):
            return end
        message = frame.message
        if message is not None and message.role == schema.VALUE and field.message is None:
            write_value(frame.out, field, token, is_string)
        elif field.is_repeated != frame.is_list or not write_scalar(frame.out, field, token, is_string):
            self._leave_out(frame, field)
        return end

    def _open(self, parent: _Frame, field: Field | None, at: i64, is_list: bool) -> None:
        if len(self._frames) >= MAX_JSON_DEPTH:
            raise MalformedRequest("the body's JSON is nested too deeply")
        message = None if field is None else field.message
        wants_list = field is not None and field.is_repeated and not parent.is_list
        if field is not None and is_list and wants_list:
            are_numbers = field.tag & 7 != tags.DELIMITED
            frame = _Frame(field, None, BytesWriter() if are_numbers else parent.out, at, parent.depth)
            frame.has_pairs = message is not None and message.role == schema.PAIR
        elif field is not None and message is not None and not is_list and not wants_list and parent.depth < MAX_MESSAGE_DEPTH:
            is_envelope = parent.is_list and parent.depth < 2
            frame = _Frame(field, message, parent.out if is_envelope else BytesWriter(), at, parent.depth + 1)
            if is_envelope:
                frame.opened_at = open_field(parent.out, field.tag)
        else:
            frame = _Frame(None, None, _NOWHERE, at, parent.depth)
            if field is not None and field.owner == "AnyValue" and field.tag == tags.STRING_VALUE:
                frame.is_text = True
            elif field is not None:
                self._leave_out(parent, field)
        frame.is_list = is_list
        frame.has_own_out = frame.out is not parent.out
        self._frames.append(frame)

    def _close(self, end: i64) -> None:
        frames = self._frames
        frame = frames.pop()
        field = frame.field
        if not frames:
            if self._data[end:].strip(b" \t\r\n"):
                raise MalformedRequest(NOT_JSON)
            self.protobuf = frame.out.getvalue()
        elif field is None:
            if frame.is_text:
                write_field(frames[-1].out, tags.STRING_VALUE, self._data[frame.start : end].decode("utf-8", "replace").encode())
        elif frame.spoiled_by:
            self._leave_out(frames[-1], field, frame.spoiled_by)
        elif frame.opened_at:
            close_field(frame.out, frame.opened_at)
        elif frame.has_own_out:
            write_field(frames[-1].out, field.tag & ~7 | tags.DELIMITED, frame.out.getvalue())

    def _leave_out(self, frame: _Frame, field: Field, inner_fault: str = "") -> None:
        message, fault = field.message, inner_fault or field.name
        if frame.is_list and message is not None and message.role == schema.RECORD:
            self.odd_records[fault] = self.odd_records.get(fault, 0) + 1
        elif field.name in _ESSENTIAL.get(field.owner, ()) or (message is not None and field.owner in _ENVELOPES):
            if frame.depth == 0:
                raise MalformedRequest(NOT_OTLP)
            frame.spoiled_by = fault


def to_protobuf(signal: str, body: bytes) -> bytes:
    return Transcoder(signal, body).finish()
