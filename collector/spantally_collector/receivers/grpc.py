"""OTLP over gRPC.

An export is one message after a five-byte prefix, and its status goes in the trailers:
https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md
"""

import struct
from base64 import b64encode
from collections.abc import Callable
from typing import Final, final
from urllib.parse import quote

from librt.strings import read_u32_be

from spantally.otlp.signals import GRPC_PATHS
from spantally_collector.net.listeners import Port
from spantally_collector.net.status_codes import MALFORMED, NOT_FOUND, UNSUPPORTED, Refusal
from spantally_collector.receivers import grpc_health, responses
from spantally_collector.receivers.body import Body
from spantally_collector.receivers.decompression import CODECS
from spantally_collector.receivers.intake import Intake

SIGNALS: Final = {path: signal for signal, path in GRPC_PATHS.items()}
CONTENT_TYPES: Final = (b"application/grpc", b"application/grpc+proto")
ENCODINGS: Final = {name.encode(): name for name in CODECS}
PREFIX: Final = struct.Struct(">?I")  # whether the message is compressed, and its size
PREFIX_BYTES: Final = 5

Headers = list[tuple[bytes, bytes]]

HEADERS: Final = [
    (b":status", b"200"),
    (b"content-type", CONTENT_TYPES[0]),
    (b"grpc-accept-encoding", b",".join([b"identity", *ENCODINGS])),
]


@final
class Answer:
    def __init__(self, headers: Headers, body: bytes, trailers: Headers) -> None:
        self.headers = headers
        self.body = body
        self.trailers = trailers


def _answer_with(message: bytes) -> Answer:
    return Answer(HEADERS, PREFIX.pack(False, len(message)) + message, [(b"grpc-status", b"0")])


ALL_ACCEPTED: Final = _answer_with(b"")


@final
class Receiver:
    def __init__(self, port: Port, intake: Intake, is_ready: Callable[[], bool]) -> None:
        self._port = port
        self._intake = intake
        self._is_ready = is_ready

    async def answer(self, headers: dict[bytes, bytes], body: Body) -> Answer:
        # No web page can send this content type without asking first, or HTTP/2 without TLS.
        if headers.get(b"content-type", b"") not in CONTENT_TYPES:
            return Answer([(b":status", b"415"), (b"content-type", b"text/plain")], self.point_elsewhere(), [])
        path = headers.get(b":path", b"").decode("latin-1")
        is_probe = path.startswith(grpc_health.SERVICE)
        try:
            if is_probe:
                return _answer_with(await self._check_health(path, headers, body))
            return await self._export(path, headers, body)
        except Refusal as refusal:
            if not is_probe:
                self._intake.note("grpc", refusal)
            # Trailers alone. A client that has had headers takes the call as begun, and its retry policy no longer holds.
            return Answer(HEADERS + _status(refusal), b"", [])

    async def _export(self, path: str, headers: dict[bytes, bytes], body: Body) -> Answer:
        tenant = self._port.gate.current.admit("send", headers.get(b"authorization", b"").decode("latin-1"))
        if (signal := SIGNALS.get(path)) is None:
            raise Refusal(NOT_FOUND, "The method must be the Export of OTLP's service for traces, logs or metrics.")
        message, compression = _message_in(await self._intake.gather(body, None, PREFIX_BYTES), headers)
        batch = await self._intake.take("grpc", signal, message, compression, False, tenant)
        return _answer_with(responses.partly_accepted(signal, batch)) if batch.rejected else ALL_ACCEPTED

    async def _check_health(self, path: str, headers: dict[bytes, bytes], body: Body) -> bytes:
        """Like the other probes it needs no token, so it may send only a little."""
        if path != grpc_health.CHECK:
            raise Refusal(NOT_FOUND, "Of the health service, only Check is served.")
        message, compression = _message_in(await self._intake.gather(body, grpc_health.MAX_REQUEST_BYTES, PREFIX_BYTES), headers)
        if compression and message:
            message = await self._intake.decompress(message, compression, grpc_health.MAX_REQUEST_BYTES)
        return grpc_health.answer(message, self._is_ready())

    def point_elsewhere(self) -> bytes:
        """For a request that is not gRPC."""
        refusal = Refusal(MALFORMED, "This port takes only gRPC. Send OTLP over HTTP to listen.http.")
        self._intake.note("grpc", refusal)
        return f"{refusal}\n".encode()


def _message_in(chunks: list[bytes], headers: dict[bytes, bytes]) -> tuple[bytes, str | None]:
    """The call's one message, and its compression."""
    if not chunks or len(chunks[0]) < PREFIX_BYTES:
        chunks = [b"".join(chunks)]
    first = chunks[0]
    message = first[PREFIX_BYTES:] if len(chunks) == 1 else b"".join([memoryview(first)[PREFIX_BYTES:], *chunks[1:]])
    if len(first) < PREFIX_BYTES or read_u32_be(first, 1) != len(message):
        raise Refusal(MALFORMED, "The body is not exactly one gRPC message.")
    if not first[0]:
        return message, None
    if compression := ENCODINGS.get(headers.get(b"grpc-encoding", b"")):
        return message, compression
    raise Refusal(UNSUPPORTED, f"The compression must be none, or one of {', '.join(CODECS)}.")


def _status(refusal: Refusal) -> Headers:
    return [
        (b"grpc-status", b"%d" % refusal.reason.grpc_code),
        (b"grpc-message", quote(str(refusal), safe=" ,:").encode()),
        (b"grpc-status-details-bin", b64encode(responses.failure(refusal)).rstrip(b"=")),
    ]
