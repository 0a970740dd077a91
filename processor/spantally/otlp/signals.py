"""The three signals: where gRPC sends each, and which one some bytes are, where no URL or header says."""

import re
from typing import Final

from spantally.otlp import MalformedRequest
from spantally.otlp.outline import Outline
from spantally.otlp.tags import SPAN_ID, SPAN_TRACE_ID
from spantally.otlp.wire import read_field

GRPC_PATHS: Final = {
    "traces": "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "logs": "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
    "metrics": "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
}
SIGNAL_KEY: Final = re.compile(rb'"resource_?(spans|logs|metrics)"', re.IGNORECASE)


def kind_of(body: bytes) -> tuple[str, bool]:
    """Its signal, and whether it is JSON. In protobuf the three nest alike, so the first record decides."""
    if not body.startswith(b"\n") and body:
        if found := SIGNAL_KEY.search(body, 0, 4096):
            return found[1].decode().lower().replace("spans", "traces"), True
        if body == b"{}":
            return "metrics", True
        raise MalformedRequest("it is not an OTLP export request")
    outline, sizes = Outline(body), {}
    try:
        if not outline.next():
            return "metrics", False
        at = outline.start
        while at < outline.end:
            tag, start, at = read_field(body, at, outline.end)
            if tag in (SPAN_TRACE_ID, SPAN_ID):
                sizes[tag] = at - start
    except MalformedRequest:
        raise MalformedRequest("it is not an OTLP export request") from None
    # A metric's name has the tag of a span's trace id.
    return "traces" if sizes == {SPAN_TRACE_ID: 16, SPAN_ID: 8} else "metrics" if SPAN_TRACE_ID in sizes else "logs", False
