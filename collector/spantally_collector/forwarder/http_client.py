"""Sends one OTLP request, and says whether another try can help. This is the client for HTTP, with what gRPC's shares."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import aiohttp
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spantally_collector.compression import unpack
from spantally_collector.config.forward import Destination
from spantally_collector.errors import UserError
from spantally_collector.net.outgoing import proxy_for, retry_after

MAX_REPLY_BYTES = 4 << 20
RETRYABLE_STATUSES = (407, 429, 502, 503, 504)  # 407 is a proxy's, so the backend has not seen the request

# Takes a signal and a request in gzip, and returns how many records the backend rejected.
Send = Callable[[str, bytes], Awaitable[int]]


class TryAgain(Exception):
    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Refused(Exception):
    pass


class RefusedContent(Refused):
    """It was too large, or something in it was not valid, so a part of it may be taken."""


def headers_of(destination: Destination) -> dict[str, str]:
    headers = {name.lower(): os.environ.get(variable, "").strip() for name, variable in destination.headers_env.items()}
    for name, value in headers.items():
        if not (value and value.isascii() and value.isprintable()):
            raise UserError(f"The environment variable that headers_env names for {name} must be set, to one line of ASCII.")
    return headers


def client_context(destination: Destination) -> ssl.SSLContext | None:
    if not destination.endpoint.startswith("https"):
        return None
    tls = destination.tls
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise UserError(f"The tls files for {destination.endpoint} must be readable PEM files: {error.strerror}.") from None
    return context


def rejected_in(reply: bytes) -> int:
    """All three signals' replies have one shape."""
    try:
        return max(0, ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans)
    except DecodeError:
        return 0


async def _read_reply(content: aiohttp.StreamReader) -> bytes:
    try:
        return await content.readexactly(MAX_REPLY_BYTES)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial


@asynccontextmanager
async def over_http(destination: Destination) -> AsyncIterator[Send]:
    is_plain = destination.compression == "none"
    headers = (
        headers_of(destination) | {"content-type": "application/x-protobuf"} | ({} if is_plain else {"content-encoding": "gzip"})
    )
    connector = aiohttp.TCPConnector(ssl=client_context(destination) or True)
    # Not trust_env, which would also send what ~/.netrc holds.
    proxy, timeout = proxy_for(destination.endpoint), aiohttp.ClientTimeout(destination.timeout)
    async with aiohttp.ClientSession(connector=connector, proxy=proxy, timeout=timeout) as session:

        async def send(signal: str, packed: bytes) -> int:
            url, body = f"{destination.endpoint}/v1/{signal}", unpack(packed) if is_plain else packed
            try:
                # A redirect could take the credentials elsewhere.
                async with session.post(url, data=aiohttp.BytesPayload(body), headers=headers, allow_redirects=False) as reply:
                    content = await _read_reply(reply.content)
            except (aiohttp.ClientError, TimeoutError) as error:
                raise TryAgain(f"no answer ({type(error).__name__})") from None
            if reply.status in RETRYABLE_STATUSES:
                raise TryAgain(f"HTTP {reply.status}", retry_after(reply.headers.get("Retry-After", "")))
            if reply.status // 100 != 2:
                raise (RefusedContent if reply.status in (400, 413, 422) else Refused)(f"HTTP {reply.status}")
            return rejected_in(content)

        yield send
