"""The three signals: where gRPC sends each, and which one some bytes are, where no URL or header says."""

import re
from typing import Final

from google.protobuf.message import DecodeError

from spantally.otlp import MalformedRequest
from spantally.otlp.edit import delimited_fields
from spantally.otlp.envelopes import Request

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
    try:
        for resource in Request.FromString(body).resources:
            for scope in resource.scopes:
                for record in scope.records[:1]:
                    sizes = {number: end - start for number, _, start, end in delimited_fields(record, 0, len(record))}
                    return "traces" if (sizes.get(1), sizes.get(2)) == (16, 8) else "metrics" if 1 in sizes else "logs", False
    except (DecodeError, IndexError):
        raise MalformedRequest("it is not an OTLP export request") from None
    return "metrics", False
