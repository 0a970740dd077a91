"""Redacts a protobuf export request.

One scan of the whole body finds the places that may hold a secret. Only the messages around those places are opened, guided by
OTLP's own descriptors, and only those that change are written again.
"""

from bisect import bisect_right
from importlib import import_module
from typing import Any

from spantally.otlp import MalformedRequest
from spantally.otlp.edit import any_value, attribute, delimited_fields, field, fixed64, splice
from spantally.otlp.envelopes import SpanOutline
from spantally.redaction.content import CONTENT_EVENT, CONTENT_KEY
from spantally.redaction.patterns import Range
from spantally.redaction.texts import MASK, Care, Masker, inside

REDACTED = "spantally.redacted"
DEEPEST = 100  # nested messages, as in protobuf's own parsers; what lies deeper is masked whole
MOST_NAMED_KEYS = 64
LONGEST_NAMED_KEY = 200

_LOG_BODY, _LOG_ATTRIBUTES, _SPAN_EVENTS = 5, 6, 11


class Redactor:
    def __init__(self, masker: Masker, *, drop_content: bool = False) -> None:
        self._masker = masker
        self._drop_content = drop_content
        self._requests = {
            signal: getattr(
                import_module(f"opentelemetry.proto.collector.{name}.v1.{name}_service_pb2"),
                f"Export{name.title()}ServiceRequest",
            ).DESCRIPTOR
            for signal, name in (("traces", "trace"), ("logs", "logs"), ("metrics", "metrics"))
        }

    def redact(self, signal: str, body: bytes) -> bytes:
        places = [(0, len(body))] if self._drop_content else self._masker.detector.places(body)
        if not places:
            return body
        try:
            walk = _Walk(self._masker, self._drop_content, body, places)
            redacted = walk.message(self._requests[signal], 0, len(body), b"", Care.TEXT, 0)
        except IndexError:
            raise MalformedRequest(f"the body is not a protobuf export request for {signal}") from None
        return body if redacted is None else redacted


class _Walk:
    """One request's redaction. Each method returns its part's new bytes, or None if it is unchanged."""

    def __init__(self, masker: Masker, drop_content: bool, body: bytes, places: list[Range]) -> None:
        self.masker, self.drop_content, self.body = masker, drop_content, body
        self.starts = [start for start, _ in places] + [len(body)]
        self.ends = [end for _, end in places]
        self.masked: list[bytes] = []  # the keys masked in the current record

    def message(self, schema: Any, start: int, end: int, path: bytes, care: Care, depth: int) -> bytes | None:
        kind = schema.name
        if kind == "KeyValue":
            return self.pair(schema, start, end, path, care, depth)
        if kind == "AnyValue" and depth > DEEPEST:
            return any_value(MASK.decode())
        if is_record := kind in ("Span", "LogRecord"):
            self.masked = []
        starts, ends, fields = self.starts, self.ends, schema.fields_by_number
        edits = []
        # Inside a credential everything is masked, suspicious or not.
        next_place = start if care == Care.CREDENTIAL else starts[bisect_right(ends, start)]
        for number, head, first, last in delimited_fields(self.body, start, end):
            if last <= next_place or number not in fields:
                continue
            if care != Care.CREDENTIAL and (next_place := starts[bisect_right(ends, first)]) >= last:
                continue
            if self.drop_content and kind == "LogRecord" and number == _LOG_BODY and CONTENT_EVENT in self.body[start:end]:
                self.masked.append(b"body")
                edits.append((head, last, b""))
            elif (content := self.part(kind, fields[number], first, last, path, care, depth + 1)) is not None:
                edits.append((head, last, field(number, content) if content else b""))
        if not edits:
            return None
        edited = splice(self.body, start, end, edits)
        return edited + self.notice(kind, edited) if is_record else edited

    def part(self, kind: str, spec: Any, start: int, end: int, path: bytes, care: Care, depth: int) -> bytes | None:
        if spec.message_type is not None:
            content = self.message(spec.message_type, start, end, path, care, depth)
            if content is not None and spec.name == "body":
                self.masked.append(b"body")
            return content
        if spec.type != spec.TYPE_STRING and kind != "AnyValue":
            return None  # an id, or packed numbers
        text = self.body[start:end]
        # Names are made of ids so often that hex in them is left.
        masked = self.masker.mask(text, care if kind in ("AnyValue", "Status") else Care.ID, path)
        if masked == text:
            return None
        if kind != "AnyValue":
            self.masked.append(f"{kind}.{spec.name}".lower().encode())
        return masked

    def pair(self, schema: Any, start: int, end: int, path: bytes, care: Care, depth: int) -> bytes | None:
        """`path` is empty for an attribute, which is dropped if it is content, and named if it changes."""
        parts = list(delimited_fields(self.body, start, end))
        key = next((self.body[first:last] for number, _, first, last in reversed(parts) if number == 1), b"")
        masked_key = self.masker.mask(key, Care.ID)
        if self.drop_content and not path and CONTENT_KEY.match(key):
            self.masked.append(masked_key)
            return b""
        own_path = inside(path, key) if path else key
        care = self.masker.care_of(own_path, care)
        edits = []
        for number, head, first, last in parts:
            if number == 1 and masked_key != self.body[first:last]:
                edits.append((head, last, field(1, masked_key)))
            elif number == 2:
                value = self.message(schema.fields_by_number[2].message_type, first, last, own_path, care, depth + 1)
                if value is not None:
                    edits.append((head, last, field(2, value)))
        if not edits:
            return None
        if not path:
            self.masked.append(masked_key)
        return splice(self.body, start, end, edits)

    def notice(self, kind: str, record: bytes) -> bytes:
        """Names the masked keys: in an event on a span, and in an attribute on a log record, which has no events."""
        keys = [key[:LONGEST_NAMED_KEY].decode(errors="replace") for key in list(dict.fromkeys(self.masked))[:MOST_NAMED_KEYS]]
        if kind == "LogRecord":
            return attribute(REDACTED, keys, _LOG_ATTRIBUTES)
        ended = fixed64(1, SpanOutline.FromString(record).end)
        return field(_SPAN_EVENTS, ended + field(2, REDACTED.encode()) + attribute(f"{REDACTED}.keys", keys, 3))
