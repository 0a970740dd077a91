"""Sends OTLP requests over gRPC."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from spantally_collector.net.outgoing import proxy_for

# Read when gRPC loads. Its own log repeats ours, and its support for fork costs time on every request.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from spantally.otlp.signals import GRPC_PATHS
from spantally_collector.compression import unpack
from spantally_collector.config.access import join_address
from spantally_collector.config.forward import Destination
from spantally_collector.forwarder.http_client import (
    Refused,
    RefusedContent,
    Send,
    TryAgain,
    client_context,
    headers_of,
    rejected_in,
)

RETRYABLE_CODES = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")


def _retry_info(error: grpc.aio.AioRpcError) -> float | None:
    info = RetryInfo()
    with suppress(DecodeError):
        for details in (error.trailing_metadata() or grpc.aio.Metadata()).get_all("grpc-status-details-bin"):
            if any(detail.Unpack(info) for detail in Status.FromString(details).details):
                return float(info.retry_delay.ToTimedelta().total_seconds())
    return None


@asynccontextmanager
async def over_grpc(destination: Destination) -> AsyncIterator[Send]:
    url, metadata, tls = urlsplit(destination.endpoint), tuple(headers_of(destination).items()), destination.tls
    target = join_address(url.hostname or "", url.port or (443 if url.scheme == "https" else 80))
    proxy = proxy_for(destination.endpoint, is_grpc=True)
    options = [("grpc.max_reconnect_backoff_ms", 5000), ("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", 0)]
    compression = grpc.Compression.Gzip if destination.compression == "gzip" else None
    if client_context(destination):
        files = (path.read_bytes() if path else None for path in (tls.ca_file, tls.key_file, tls.cert_file))
        channel = grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(*files), options, compression)
    else:
        channel = grpc.aio.insecure_channel(target, options, compression)

    async def send(signal: str, packed: bytes) -> int:
        export: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(GRPC_PATHS[signal])
        try:
            return rejected_in(await export(unpack(packed), timeout=destination.timeout, metadata=metadata))
        except grpc.aio.AioRpcError as error:
            code, after = error.code().name, _retry_info(error)
            if code in RETRYABLE_CODES or (code == "RESOURCE_EXHAUSTED" and after is not None):
                raise TryAgain(f"gRPC {code}", after) from None
            raise (RefusedContent if code in ("RESOURCE_EXHAUSTED", "INVALID_ARGUMENT") else Refused)(f"gRPC {code}") from None

    async with channel:
        yield send
