"""Sends the demo's spans as OTLP/JSON. OpenTelemetry's own exporters each pin the SDK to one version, so we depend on none."""

import http.client
from collections.abc import Mapping, Sequence
from typing import Any, Final

import msgspec
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

TIMEOUT_SECONDS: Final = 30


def _pairs(attributes: Mapping[str, Any] | None) -> list[object]:
    """The demo has only texts and whole numbers."""
    return [
        {"key": key, "value": {"stringValue" if isinstance(value, str) else "intValue": str(value)}}
        for key, value in (attributes or {}).items()
    ]


def _scope_spans(span: ReadableSpan) -> object:
    assert span.context and span.instrumentation_scope
    encoded = {
        "traceId": f"{span.context.trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": span.name,
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": _pairs(span.attributes),
        "status": {"code": span.status.status_code.value},
    }
    return {"scope": {"name": span.instrumentation_scope.name}, "spans": [encoded]}


class JsonExporter(SpanExporter):
    def __init__(self, address: str) -> None:
        self._address = address

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        resource = {"attributes": _pairs(spans[0].resource.attributes)}
        body = msgspec.json.encode({"resourceSpans": [{"resource": resource, "scopeSpans": list(map(_scope_spans, spans))}]})
        connection = http.client.HTTPConnection(self._address, timeout=TIMEOUT_SECONDS)
        try:
            connection.request("POST", "/v1/traces", body, {"Content-Type": "application/json"})
            is_taken = connection.getresponse().status == 200
        finally:
            connection.close()
        return SpanExportResult.SUCCESS if is_taken else SpanExportResult.FAILURE
