"""Gives the OpenTelemetry SDK's finished spans the shape that the reader needs, without encoding them."""

import json
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any, Final

from msgspec import Struct

from spantally.extract.reader import KNOWN_REMOTE

PLAIN_TYPES: Final = frozenset({str, int, float, bool, bytes, tuple})


class Columns(Struct, gc=False):
    key: tuple[Any, ...]
    value: tuple[Any, ...]


class Part(Struct, gc=False):
    """A resource, a scope or a status."""

    attributes: Columns | None = None
    name: str = ""
    code: int = 0


class Span(Struct, gc=False):
    trace_id: bytes
    span_id: bytes
    parent_span_id: bytes
    attributes: Columns
    start_time_unix_nano: int
    end_time_unix_nano: int
    name: str = ""
    status: Part = None  # type: ignore[assignment]
    flags: int = 0
    dropped_attributes_count: int = 0
    source: Any = None

    # These are seldom looked at.
    @property
    def trace_state(self) -> str:
        return str(self.source.context.trace_state.to_header()) if self.source and self.source.context.trace_state else ""

    @property
    def events(self) -> Iterable[Any]:
        return self.source.events if self.source else ()


class Scoped(Struct, gc=False):
    scope: Part
    spans: list[Span]


class Sourced(Struct, gc=False):
    resource: Part
    scope_spans: list[Scoped]


class Request(Struct, gc=False):
    resource_spans: list[Any]


STATUSES: Final = [Part(code=code) for code in range(3)]


def columns(attributes: Mapping[str, Any] | None) -> Columns:
    # The SDK's mapping is slow to walk, and its copy is a plain dict.
    plain = attributes.copy() if hasattr(attributes, "copy") else dict(attributes or {})  # type: ignore[union-attr]
    values = tuple(plain.values())
    if not PLAIN_TYPES.issuperset(map(type, values)):
        values = tuple(
            json.dumps(value, default=str) if isinstance(value, dict) else tuple(value) if isinstance(value, list) else value
            for value in values
        )
    return Columns(tuple(plain), values)


def _span(span: Any) -> Span:
    context, parent = span.context, span.parent
    return Span(
        context.trace_id.to_bytes(16), context.span_id.to_bytes(8), parent.span_id.to_bytes(8) if parent else b"",
        columns(span.attributes), span.start_time or 0, span.end_time or 0, span.name, STATUSES[span.status.status_code.value],
        KNOWN_REMOTE if parent and parent.is_remote else 0, span.dropped_attributes, span,
    )  # fmt: skip


def request_of(spans: Iterable[Any]) -> Request:
    sourced = []
    for _, alike in groupby(spans, lambda span: id(span.resource)):
        same = list(alike)
        scopes: dict[str, list[Span]] = {}
        for scope, span in zip(map(attrgetter("instrumentation_scope"), same), same, strict=True):
            scopes.setdefault(scope.name if scope else "", []).append(_span(span))
        sourced.append(
            Sourced(Part(columns(same[0].resource.attributes)), [Scoped(Part(name=name), some) for name, some in scopes.items()])
        )
    return Request(sourced)
