"""OTLP over gRPC, as an ASGI application on h2corn, which costs a third of what grpcio does for a request.

An export is one message after a five-byte prefix, and its status goes in the trailers:
https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md
"""

import asyncio
import os
import struct
from base64 import b64encode
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from typing import Any, Final
from urllib.parse import quote

# Read when h2corn loads. In huge pages its allocator would hold 10 MiB more.
os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")

import h2corn

from spantally.otlp.signals import GRPC_PATHS
from spantally_collector.config.access import Limits
from spantally_collector.net.listeners import SHUTDOWN_SECONDS, Port
from spantally_collector.net.status_codes import INCOMPLETE, MALFORMED, NOT_FOUND, UNSUPPORTED, Refusal
from spantally_collector.receivers import responses
from spantally_collector.receivers.grpc_tls import decrypted
from spantally_collector.receivers.intake import Intake

SIGNALS: Final = {path: signal for signal, path in GRPC_PATHS.items()}
CONTENT_TYPES: Final = (b"application/grpc", b"application/grpc+proto")
ENCODINGS: Final = {b"gzip": "gzip", b"deflate": "deflate"}
PREFIX: Final = struct.Struct(">?I")  # whether the message is compressed, and its size
WINDOW_BYTES: Final = 1 << 20  # what a connection may send ahead of our reading

START: Final = {
    "type": "http.response.start",
    "status": 200,
    "headers": [(b"content-type", CONTENT_TYPES[0]), (b"grpc-accept-encoding", b"identity,deflate,gzip")],
    "trailers": True,
}
OK: Final = [(b"grpc-status", b"0")]


class Receiver:
    def __init__(self, port: Port, intake: Intake) -> None:
        self._port = port
        self._intake = intake

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        # No web page can send this content type without asking first, or HTTP/2 without TLS.
        if scope["http_version"] != "2" or headers.get(b"content-type") not in CONTENT_TYPES:
            await self._point_elsewhere(send)
            return
        try:
            reply = await self._export(scope["path"], headers, receive)
            body, trailers = PREFIX.pack(False, len(reply)) + reply, OK
        except Refusal as refusal:
            self._intake.note("grpc", refusal)
            body, trailers = b"", _status(refusal)
        await send(START)
        await send({"type": "http.response.body", "body": body})
        await send({"type": "http.response.trailers", "headers": trailers})

    async def _export(self, path: str, headers: dict[bytes, bytes], receive: Any) -> bytes:
        tenant = self._port.gate.current.admit("send", headers.get(b"authorization", b"").decode("latin-1"))
        if (signal := SIGNALS.get(path)) is None:
            raise Refusal(NOT_FOUND, "The method must be the Export of OTLP's service for traces, logs or metrics.")

        async def read() -> tuple[bytes, bool]:
            event = await receive()
            if event["type"] != "http.request":
                raise Refusal(INCOMPLETE, "The body was cut off.")
            return event.get("body", b""), event.get("more_body", False)

        is_compressed, message = _unframe(await self._intake.gather(read, PREFIX.size))
        compression = ENCODINGS.get(headers.get(b"grpc-encoding", b"")) if is_compressed else None
        if is_compressed and compression is None:
            raise Refusal(UNSUPPORTED, "The compression must be gzip, deflate or none.")
        return responses.success(signal, await self._intake.take("grpc", signal, message, compression, False, tenant))

    async def _point_elsewhere(self, send: Any) -> None:
        refusal = Refusal(MALFORMED, "This port takes only gRPC. Send OTLP over HTTP to listen.http.")
        self._intake.note("grpc", refusal)
        await send({"type": "http.response.start", "status": 415, "headers": [(b"content-type", b"text/plain")]})
        await send({"type": "http.response.body", "body": f"{refusal}\n".encode()})


def _unframe(chunks: list[bytes]) -> tuple[bool, bytes]:
    first, *rest = chunks if len(chunks[0]) >= PREFIX.size else [b"".join(chunks)]
    message = b"".join([memoryview(first)[PREFIX.size :], *rest])
    if len(first) >= PREFIX.size:
        is_compressed, size = PREFIX.unpack_from(first)
        if size == len(message):
            return is_compressed, message
    raise Refusal(MALFORMED, "The body is not exactly one gRPC message.")


def _status(refusal: Refusal) -> list[tuple[bytes, bytes]]:
    return [
        (b"grpc-status", b"%d" % refusal.reason.grpc_code),
        (b"grpc-message", quote(str(refusal), safe=" ,:").encode()),
        (b"grpc-status-details-bin", b64encode(responses.failure(refusal)).rstrip(b"=")),
    ]


def _settings(limits: Limits, descriptor: int) -> h2corn.Config:
    return h2corn.Config(
        bind=(f"fd://{descriptor}",),
        grpc=True,
        lifespan="off",
        access_log=False,
        date_header=False,
        runtime_threads=1,
        h2_initial_stream_window_size=WINDOW_BYTES,
        h2_initial_connection_window_size=WINDOW_BYTES,
        limit_connections=limits.connections,
        timeout_handshake=limits.request_timeout,
        timeout_request_header=limits.request_timeout,
        timeout_keep_alive=limits.idle_timeout,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


@contextmanager
def _without_banner() -> Iterator[None]:
    """h2corn has no setting for it, and writes it past `sys.stderr`."""
    with open(os.dup(2), "wb") as real, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)


@asynccontextmanager
async def serving(port: Port, intake: Intake) -> AsyncIterator[None]:
    async with decrypted(port) if port.tls else nullcontext(port.socket) as listener:
        server = h2corn.Server(Receiver(port, intake).handle, _settings(port.limits, listener.fileno()))
        with listener, _without_banner():
            running = asyncio.create_task(server.serve())
            await server.wait_started()
        try:
            yield
        finally:
            server.shutdown()
            await running
