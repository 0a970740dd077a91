"""Jaeger's JSON, as its page and its API give it, in OTLP's shape."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Final

from spantally.otlp.tags import STATUS_ERROR
from spantally_collector.json_files import items_of

Node = dict[str, Any]

VALUE_KINDS: Final = {"bool": "boolValue", "int64": "intValue", "float64": "doubleValue"}
SPAN_KINDS: Final = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
# Jaeger keeps these fields of a span among its tags.
FIELD_TAGS: Final = frozenset(
    ("otel.scope.name", "otel.scope.version", "otel.library.name", "otel.library.version", "otel.status_code", "span.kind",
     "otel.status_description", "w3c.tracestate", "error", "internal.span.format")
)  # fmt: skip


def traces_in(document: Node) -> Iterable[Node] | None:
    """None unless it is one trace, or a list of them under `data`."""
    traces = iter(items_of(document["data"]) if "data" in document else [document])
    first = next(traces, None)
    if first is None:
        return () if "errors" in document else None
    return chain([first], traces) if isinstance(first, dict) and "traceID" in first and "spans" in first else None


def resource_spans(spans: Iterable[Node], processes: Node | None) -> Iterator[Node]:
    for span in spans:
        process = span.get("process") or (processes or {}).get(span.get("processID", ""), {})
        resource = [*items_of(process.get("tags")), {"key": "service.name", "value": process.get("serviceName")}]
        tags = list(items_of(span.get("tags")))
        fields = {tag["key"]: tag.get("value") for tag in tags if tag["key"] in FIELD_TAGS}
        scope = {"name": fields.get("otel.scope.name") or fields.get("otel.library.name") or ""}
        yield {
            "resource": {"attributes": _pairs(resource)},
            "scopeSpans": [{"scope": scope, "spans": [_span(span, tags, fields)]}],
        }


def _span(span: Node, tags: list[Node], fields: Node) -> Node:
    start = int(span["startTime"])
    has_failed = fields.get("error") in (True, "true") or fields.get("otel.status_code") == "ERROR"
    logged = (field for log in items_of(span.get("logs")) for field in items_of(log.get("fields")))
    return {
        "traceId": span["traceID"],
        "spanId": span["spanID"],
        "parentSpanId": _parent(span),
        "name": span.get("operationName") or "",
        "kind": SPAN_KINDS.get(fields.get("span.kind", ""), 0),
        "traceState": fields.get("w3c.tracestate") or "",
        "startTimeUnixNano": start * 1000,
        "endTimeUnixNano": (start + int(span.get("duration") or 0)) * 1000,
        "attributes": _pairs(tag for tag in tags if tag["key"] not in FIELD_TAGS),
        "events": [{"name": str(field.get("value"))} for field in logged if field.get("key") == "event"],
        "status": {"code": STATUS_ERROR if has_failed else 0},
    }


def _parent(span: Node) -> object:
    """OpenTelemetry's links are FOLLOWS_FROM references, and no parents."""
    for reference in items_of(span.get("references")):
        if reference.get("refType") == "CHILD_OF" and reference.get("traceID", span["traceID"]) == span["traceID"]:
            return reference["spanID"]
    return span.get("parentSpanID") or ""


def _pairs(tags: Iterable[Node]) -> list[Node]:
    return [{"key": tag["key"], "value": _value(tag)} for tag in tags if tag.get("value") is not None]


def _value(tag: Node) -> Node:
    value = tag["value"]
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value({"value": item}) for item in value]}}
    untyped = {bool: "boolValue", int: "intValue", float: "doubleValue"}.get(type(value), "stringValue")
    kind = VALUE_KINDS.get(str(tag.get("type")).lower(), untyped)
    return {kind: value in (True, "true") if kind == "boolValue" else value}
