"""Encodes the OpenTelemetry SDK's finished spans as an export request, with only what the reader looks at."""

from collections.abc import Iterable
from typing import Any, Final

from librt.strings import BytesWriter, write_i32_le, write_i64_le
from mypy_extensions import i64

from spantally.otlp import tags
from spantally.otlp.encode import (
    any_value,
    as_int64,
    close_field,
    fits_int64,
    open_field,
    write_attribute,
    write_field,
    write_int_attribute,
    write_text_attribute,
    write_varint,
)

MAX_DEPTH: Final = 32
_FAILED: Final = bytes([tags.STATUS_CODE, tags.STATUS_ERROR])


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _any_value(value: object, depth: int) -> bytes:
    out, inner = BytesWriter(), BytesWriter()
    if isinstance(value, int) and not fits_int64(value):
        return any_value(str(value))
    if isinstance(value, str | int | float):
        return any_value(value)
    if isinstance(value, bytes):
        write_field(out, tags.BYTES_VALUE, value)
    elif isinstance(value, list | tuple) and depth < MAX_DEPTH:
        for item in value:
            write_field(inner, tags.ITEM, _any_value(item, depth + 1))
        write_field(out, tags.ARRAY_VALUE, inner.getvalue())
    elif hasattr(value, "items") and depth < MAX_DEPTH:
        _write_attributes(inner, tags.ITEM, value, depth + 1)
        write_field(out, tags.KVLIST_VALUE, inner.getvalue())
    return out.getvalue()


def _write_attributes(out: BytesWriter, tag: i64, attributes: Any, depth: int = 0) -> None:
    # The SDK's mapping is slow to walk, and its copy is a plain dict.
    plain: dict[object, object] = attributes.copy() if hasattr(attributes, "copy") else dict(attributes or {})
    for key, value in plain.items():
        name = _encoded(str(key))
        if isinstance(value, str):
            write_text_attribute(out, tag, name, _encoded(value))
        elif type(value) is int and 0 <= value < 1 << 60:
            write_int_attribute(out, tag, name, value)
        else:
            write_attribute(out, tag, name, _any_value(value, depth))


def _write_span(out: BytesWriter, trace: bytes, own: bytes, attributes: Any, start: int, end: int) -> None:
    write_field(out, tags.SPAN_TRACE_ID, trace)
    write_field(out, tags.SPAN_ID, own)
    out.append(tags.SPAN_START)
    write_i64_le(out, as_int64(start))
    out.append(tags.SPAN_END)
    write_i64_le(out, as_int64(end))
    _write_attributes(out, tags.SPAN_ATTRIBUTE, attributes)


def _write_sdk_span(out: BytesWriter, span: Any) -> None:
    context, parent, opened = span.context, span.parent, open_field(out, tags.MEMBERS)
    trace, own = context.trace_id.to_bytes(16), context.span_id.to_bytes(8)
    _write_span(out, trace, own, span.attributes, int(span.start_time or 0), int(span.end_time or 0))
    write_field(out, tags.SPAN_NAME, _encoded(str(span.name)))
    if parent:
        write_field(out, tags.SPAN_PARENT_ID, parent.span_id.to_bytes(8))
        if parent.is_remote:
            write_varint(out, tags.SPAN_FLAGS)
            write_i32_le(out, tags.KNOWN_REMOTE)
    if not span.status.is_ok:
        write_field(out, tags.SPAN_STATUS, _FAILED)
    if context.trace_state:
        write_field(out, tags.SPAN_TRACE_STATE, _encoded(context.trace_state.to_header()))
    if span.dropped_attributes:
        out.append(tags.SPAN_DROPPED_ATTRIBUTES)
        out.append(1)
    for event in span.events:
        _write_event(out, event)
    close_field(out, opened)


def _write_event(out: BytesWriter, event: Any) -> None:
    """Most events hold only messages, which nothing reads."""
    opened = open_field(out, tags.SPAN_EVENT)
    write_field(out, tags.EVENT_NAME, _encoded(str(event.name)))
    if any("oken" in key or "usage" in key for key in event.attributes or ()):
        out.append(tags.EVENT_TIME)
        write_i64_le(out, as_int64(int(event.timestamp or 0)))
        _write_attributes(out, tags.EVENT_ATTRIBUTE, event.attributes)
    close_field(out, opened)


def _write_named(out: BytesWriter, tag: i64, name_tag: i64, name: str) -> None:
    opened = open_field(out, tag)
    write_field(out, name_tag, _encoded(name))
    close_field(out, opened)


def request_of(spans: Iterable[Any]) -> bytes:
    resources: dict[int, dict[str, list[Any]]] = {}
    for span in spans:
        scope = span.instrumentation_scope
        resources.setdefault(id(span.resource), {}).setdefault(str(scope.name) if scope else "", []).append(span)
    out = BytesWriter()
    for scopes in resources.values():
        resource, header = open_field(out, tags.RESOURCES), open_field(out, tags.HEADER)
        _write_attributes(out, tags.RESOURCE_ATTRIBUTE, next(iter(scopes.values()))[0].resource.attributes)
        close_field(out, header)
        for name, members in scopes.items():
            opened = open_field(out, tags.MEMBERS)
            _write_named(out, tags.HEADER, tags.SCOPE_NAME, name)
            for span in members:
                _write_sdk_span(out, span)
            close_field(out, opened)
        close_field(out, resource)
    return out.getvalue()


def request_of_turn(trace: bytes, own: bytes, attributes: dict[str, Any], at: int) -> bytes:
    """One span of our own."""
    out = BytesWriter()
    opened = [open_field(out, tags.RESOURCES), open_field(out, tags.MEMBERS)]
    _write_named(out, tags.HEADER, tags.SCOPE_NAME, "spantally")
    opened.append(open_field(out, tags.MEMBERS))
    _write_span(out, trace, own, attributes, at, at)
    for start in opened:
        close_field(out, start)
    return out.getvalue()
