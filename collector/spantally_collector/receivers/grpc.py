"""OTLP over gRPC, as an ASGI application on h2corn, which costs a third of what grpcio does for a request.

An export is one message after a five-byte prefix, and its status goes in the trailers:
https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md
"""

import struct
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any, Final, final
from urllib.parse import quote

from spantally.otlp.signals import GRPC_PATHS
from spantally_collector.net.listeners import Port
from spantally_collector.net.status_codes import INCOMPLETE, MALFORMED, NOT_FOUND, UNSUPPORTED, Refusal
from spantally_collector.receivers import grpc_health, responses
from spantally_collector.receivers.decompression import CODECS
from spantally_collector.receivers.intake import Intake

SIGNALS: Final = {path: signal for signal, path in GRPC_PATHS.items()}
CONTENT_TYPES: Final = (b"application/grpc", b"application/grpc+proto")
ENCODINGS: Final = {name.encode(): name for name in CODECS}
PREFIX: Final = struct.Struct(">?I")  # whether the message is compressed, and its size

HEADERS: Final = [(b"content-type", CONTENT_TYPES[0]), (b"grpc-accept-encoding", b",".join([b"identity", *ENCODINGS]))]
START: Final = {"type": "http.response.start", "status": 200, "headers": HEADERS, "trailers": True}
OK: Final = {"type": "http.response.trailers", "headers": [(b"grpc-status", b"0")]}


def _body(message: bytes) -> dict[str, object]:
    return {"type": "http.response.body", "body": PREFIX.pack(False, len(message)) + message}


EMPTY_MESSAGE: Final = _body(b"")


@final
class Receiver:
    def __init__(self, port: Port, intake: Intake, is_ready: Callable[[], bool]) -> None:
        self._port = port
        self._intake = intake
        self._is_ready = is_ready

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        # No web page can send this content type without asking first, or HTTP/2 without TLS.
        if scope["http_version"] != "2" or headers.get(b"content-type") not in CONTENT_TYPES:
            await self._point_elsewhere(send)
            return
        path = scope["path"]
        is_probe = path.startswith(grpc_health.SERVICE)
        try:
            reply = await (self._check_health if is_probe else self._export)(path, headers, receive)
        except Refusal as refusal:
            if not is_probe:
                self._intake.note("grpc", refusal)
            # Trailers alone. A client that has had headers takes the call as begun, and its retry policy no longer holds.
            await send({"type": "http.response.start", "status": 200, "headers": HEADERS + _status(refusal)})
            await send({"type": "http.response.body"})
            return
        await send(START)
        await send(_body(reply) if reply else EMPTY_MESSAGE)
        await send(OK)

    async def _export(self, path: str, headers: dict[bytes, bytes], receive: Any) -> bytes:
        tenant = self._port.gate.current.admit("send", headers.get(b"authorization", b"").decode("latin-1"))
        if (signal := SIGNALS.get(path)) is None:
            raise Refusal(NOT_FOUND, "The method must be the Export of OTLP's service for traces, logs or metrics.")
        message, compression = await self._read(headers, receive)
        batch = await self._intake.take("grpc", signal, message, compression, False, tenant)
        return responses.partly_accepted(signal, batch) if batch.rejected else b""

    async def _check_health(self, path: str, headers: dict[bytes, bytes], receive: Any) -> bytes:
        """Like the other probes it needs no token, so it may send only a little."""
        if path != grpc_health.CHECK:
            raise Refusal(NOT_FOUND, "Of the health service, only Check is served.")
        message, compression = await self._read(headers, receive, grpc_health.MAX_REQUEST_BYTES)
        if compression and message:
            message = await self._intake.decompress(message, compression, grpc_health.MAX_REQUEST_BYTES)
        return grpc_health.answer(message, self._is_ready())

    async def _read(self, headers: dict[bytes, bytes], receive: Any, limit: int | None = None) -> tuple[bytes, str | None]:
        """The call's one message, and its compression."""
        limit = limit or self._intake.limits.request_bytes
        is_compressed, message = _unframe(await self._intake.gather(partial(_read_chunk, receive), limit + PREFIX.size))
        if not is_compressed:
            return message, None
        if compression := ENCODINGS.get(headers.get(b"grpc-encoding", b"")):
            return message, compression
        raise Refusal(UNSUPPORTED, f"The compression must be none, or one of {', '.join(CODECS)}.")

    async def _point_elsewhere(self, send: Any) -> None:
        refusal = Refusal(MALFORMED, "This port takes only gRPC. Send OTLP over HTTP to listen.http.")
        self._intake.note("grpc", refusal)
        await send({"type": "http.response.start", "status": 415, "headers": [(b"content-type", b"text/plain")]})
        await send({"type": "http.response.body", "body": f"{refusal}\n".encode()})


async def _read_chunk(receive: Any) -> tuple[bytes, bool]:
    event: dict[str, Any] = await receive()
    if event["type"] != "http.request":
        raise Refusal(INCOMPLETE, "The body was cut off.")
    return event.get("body", b""), event.get("more_body", False)


def _unframe(chunks: list[bytes]) -> tuple[bool, bytes]:
    first, *rest = chunks if len(chunks[0]) >= PREFIX.size else [b"".join(chunks)]
    message = b"".join([memoryview(first)[PREFIX.size :], *rest]) if rest else first[PREFIX.size :]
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
