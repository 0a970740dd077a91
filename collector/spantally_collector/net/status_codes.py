"""Every way to turn a request away: its cause, and how each protocol says so. Only 503 and UNAVAILABLE invite a retry."""

from typing import NamedTuple

from google.rpc import code_pb2

from spantally.problems import Cause

RETRY_AFTER_SECONDS = 1


class Reason(NamedTuple):
    http_status: int
    grpc_code: int
    cause: Cause

    @property
    def is_retryable(self) -> bool:
        return bool(self.grpc_code == code_pb2.UNAVAILABLE)


class Refusal(Exception):
    """Its message goes to the client and into the problem's detail, so it never quotes a header or a body."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


MALFORMED = Reason(
    400,
    code_pb2.INVALID_ARGUMENT,
    Cause(
        "request_malformed",
        "A request could not be decoded, so nothing in it was counted.",
        "Check that the exporter's protocol matches the port (grpc for listen.grpc, http/protobuf or http/json for "
        "listen.http), and that it uses TLS only if `tls` is set.",
    ),
)
UNAUTHENTICATED = Reason(
    401,
    code_pb2.UNAUTHENTICATED,
    Cause(
        "request_unauthenticated",
        "A request came without a known token and was refused.",
        "Give the client a token from auth.tokens. For an exporter: OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20TOKEN.",
    ),
)
FORBIDDEN = Reason(
    403,
    code_pb2.PERMISSION_DENIED,
    Cause(
        "request_forbidden",
        "A request needed a right that it did not have.",
        "Give the client a token that has this right (send, scrape or read) under auth.tokens.",
    ),
)
FOREIGN = Reason(
    403,
    code_pb2.PERMISSION_DENIED,
    Cause(
        "request_from_other_site",
        "A request came from a web page, or reached a loopback port under an unknown host name, and was refused.",
        "If it came through a proxy of yours, add the host name that the proxy sends to auth.hosts.",
    ),
)
NOT_FOUND = Reason(
    404,
    code_pb2.UNIMPLEMENTED,
    Cause(
        "request_path_unknown",
        "A request went to a path that is not an OTLP export.",
        "End the exporter's URL in /v1/traces, /v1/logs or /v1/metrics. OTEL_EXPORTER_OTLP_ENDPOINT adds that by itself; "
        "an endpoint for one signal, or one set in code, does not.",
    ),
)
WRONG_METHOD = Reason(
    405,
    code_pb2.UNIMPLEMENTED,
    Cause("request_method_wrong", "A request to an OTLP path was not a POST.", "Point scrapers and probes at listen.web."),
)
TOO_LARGE = Reason(
    413,
    code_pb2.RESOURCE_EXHAUSTED,
    Cause(
        "request_too_large",
        "A request was larger than limits.request_bytes, so nothing in it was counted.",
        "Send smaller batches (OTEL_BSP_MAX_EXPORT_BATCH_SIZE, or the Collector's send_batch_max_size), or raise the limit.",
    ),
)
UNSUPPORTED = Reason(
    415,
    code_pb2.UNIMPLEMENTED,
    Cause(
        "request_encoding_unsupported",
        "A request had a content type or a compression that is not supported, so nothing in it was counted.",
        "Send application/x-protobuf or application/json, either plain or with gzip, deflate, zstd, snappy or lz4.",
    ),
)
FAULT = Reason(
    500,
    code_pb2.INTERNAL,
    Cause(
        "request_failed",
        "A fault in spantally stopped a request, so nothing in it was counted.",
        "Please report it, with the traceback in the service's log.",
    ),
)
INCOMPLETE = Reason(
    503,
    code_pb2.UNAVAILABLE,
    Cause(
        "request_incomplete",
        "A request's body was cut off, or did not arrive within limits.request_timeout. Exporters send it again.",
        "If it keeps happening, check the network, send smaller batches or raise the limit.",
    ),
)
OVERLOADED = Reason(
    503,
    code_pb2.UNAVAILABLE,
    Cause(
        "request_deferred",
        "A request was refused for want of room or time. Exporters send it again, but only for a while.",
        "The detail names what ran out: free some disk, raise that limit or give the service more CPU.",
    ),
)
