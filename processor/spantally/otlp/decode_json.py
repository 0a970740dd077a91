"""OTLP/JSON, given the shape that the reader needs. Attribute values stay undecoded until one is wanted."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw, Struct

from spantally.extract.values import valid_unicode
from spantally.otlp import MalformedRequest
from spantally.otlp.protocols import STATUS_ERROR

# A signal's keys for its resources, scopes and records.
NESTING = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    "metrics": ("resourceMetrics", "scopeMetrics", "metrics"),
}
NOT_AN_ID = b"?"
_KEY, _VALUE = attrgetter("key"), attrgetter("value")


class _Node(Struct, rename="camel", gc=False):
    pass


class _Pair(_Node):
    key: str = ""
    value: Raw = Raw(b"{}")


class _Columns(Struct, gc=False):
    key: list[Any]
    value: list[bytes]


def _id(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        return NOT_AN_ID


class _Named(Struct, frozen=True, gc=False):
    name: str = ""


class _Status(_Node):
    code: Any = 0

    def __post_init__(self) -> None:
        if self.code in ("STATUS_CODE_ERROR", "2"):
            self.code = STATUS_ERROR


class _Attributed(_Node):
    pairs: list[_Pair] = msgspec.field(name="attributes", default_factory=list)

    @property
    def attributes(self) -> _Columns:
        pairs = self.pairs
        return _Columns(list(map(_KEY, pairs)), list(map(bytes, map(_VALUE, pairs))))


class _Entry(_Attributed):
    trace_hex: str = msgspec.field(name="traceId", default="")
    span_hex: str = msgspec.field(name="spanId", default="")
    dropped_attributes_count: int = 0

    @property
    def trace_id(self) -> bytes:
        return _id(self.trace_hex)

    @property
    def span_id(self) -> bytes:
        return _id(self.span_hex)


class _Span(_Entry):
    parent_hex: str = msgspec.field(name="parentSpanId", default="")
    name: str = ""
    trace_state: str = ""
    flags: int = 0
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    status: _Status = msgspec.field(default_factory=_Status)
    events: tuple[_Named, ...] = ()

    @property
    def parent_span_id(self) -> bytes:
        return _id(self.parent_hex)


class _LogRecord(_Entry):
    event_name: str = ""
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0


class _Scope(_Node):
    scope: _Named = _Named()
    spans: list[_Span] = []
    log_records: list[_LogRecord] = []


class _Resource(_Node):
    resource: _Attributed = msgspec.field(default_factory=_Attributed)
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


class Export(_Node):
    resource_spans: Sequence[_Resource] = ()
    resource_logs: Sequence[_Resource] = ()
    misspelled: Raw = msgspec.field(name="resource_spans", default=Raw())
    misspelled_logs: Raw = msgspec.field(name="resource_logs", default=Raw())


_EXPORT = msgspec.json.Decoder(Export, strict=False)


def parse(signal: str, body: bytes) -> Export:
    with suppress(ValueError, RecursionError):
        export = _EXPORT.decode(body or b"{}")
        if not (export.misspelled or export.misspelled_logs):
            return export
    # One odd record or string must not cost the others.
    document = load(body)
    resources, scopes, records = NESTING[signal]
    try:
        for resource in document.get(resources, ()):
            for scope in resource.get(scopes, ()):
                scope[records] = [_or_rejected({records: [record]}) or {"traceId": "?"} for record in scope.get(records, ())]
        return _EXPORT.decode(json.dumps({resources: document.get(resources, [])}))
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise MalformedRequest("the body is JSON, but not an OTLP export request") from None


def _or_rejected(scope: dict[str, list[object]]) -> object:
    try:
        msgspec.json.decode(json.dumps(scope), type=_Scope, strict=False)
    except (ValueError, RecursionError):
        return None
    return next(iter(scope.values()))[0]


def _tidy(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keys in camel case, no nulls, and no halves of surrogate pairs."""
    return {
        re.sub(r"_([a-z])", lambda found: found[1].upper(), key) if "_" in key else key: valid_unicode(value)
        if type(value) is str
        else value
        for key, value in pairs
        if value is not None
    }


def load(body: bytes) -> dict[str, Any]:
    """The whole document, however loosely it was written."""
    try:
        document = json.loads(
            body.decode("utf-8-sig", "replace") or "{}", object_pairs_hook=_tidy, parse_constant=str, strict=False
        )
    except RecursionError:
        raise MalformedRequest("the body's JSON is nested too deeply") from None
    except ValueError:
        raise MalformedRequest("the body is not valid JSON") from None
    if not isinstance(document, dict):
        raise MalformedRequest("the body is JSON, but not an OTLP export request")
    return document


def decode_value(raw: bytes) -> object:
    """An AnyValue as a Python value. One that is empty or corrupt is None."""
    try:
        return _unwrap(msgspec.json.decode(raw))
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        with suppress(MalformedRequest, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            return _unwrap(load(raw))
        return None


def _unwrap(value: dict[str, Any]) -> object:
    for kind, content in value.items():
        if content is None:
            continue
        match kind:
            case "stringValue" | "boolValue":
                return content
            case "intValue":
                return int(content) if type(content) is str and content.isdecimal() else _number(content)
            case "doubleValue":
                return _number(content)
            case "arrayValue":
                return [_unwrap(item) for item in content.get("values", ())]
            case "kvlistValue":
                return {item.get("key", ""): _unwrap(item.get("value", {})) for item in content.get("values", ())}
    return None


def _number(content: Any) -> object:
    return content if type(content) is int else float(content)
