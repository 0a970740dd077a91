"""Sends one model call with OpenTelemetry's Python exporter: `export.py grpc|http URL`. It exits with 1 if the export fails."""

import sys
from importlib import import_module

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

if __name__ == "__main__":
    exporter = import_module(f"opentelemetry.exporter.otlp.proto.{sys.argv[1]}.trace_exporter").OTLPSpanExporter(sys.argv[2])
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 100}
    span = TracerProvider().get_tracer("sdk").start_span("chat", attributes={**call, "input.value": "x" * (2 << 20)})
    span.end()
    sys.exit(exporter.export([span]) is not SpanExportResult.SUCCESS)
