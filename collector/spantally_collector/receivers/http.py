"""OTLP over HTTP."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Final, final

from spantally_collector.net.listeners import Port
from spantally_collector.net.status_codes import (
    NOT_FOUND,
    RETRY_AFTER_SECONDS,
    UNAUTHENTICATED,
    UNSUPPORTED,
    WRONG_METHOD,
    Refusal,
)
from spantally_collector.receivers import responses
from spantally_collector.receivers.decompression import CODECS
from spantally_collector.receivers.http_requests import Request
from spantally_collector.receivers.http_response import Response
from spantally_collector.receivers.intake import SIGNALS, Intake

PROTOBUF: Final = "application/x-protobuf"
JSON: Final = "application/json"
# None of these can be sent by a web page unless the server agrees to it first, which this one never does.
CONTENT_TYPES: Final = (PROTOBUF, JSON, "application/protobuf")
ENCODINGS: Final[dict[str, str | None]] = {"": None, "identity": None, **{name: name for name in CODECS}}
ERROR_HEADERS: Final = {UNAUTHENTICATED: {"WWW-Authenticate": "Bearer"}, WRONG_METHOD: {"Allow": "POST"}}
ALL_ACCEPTED: Final = {
    name: Response(200, {"Content-Type": name}, responses.all_accepted(name == JSON)) for name in CONTENT_TYPES
}


@final
class Receiver:
    def __init__(self, port: Port, intake: Intake) -> None:
        self._port = port
        self._intake = intake

    async def answer(self, request: Request, write: Callable[[bytes], None]) -> Response:
        """`write` sends what must come before the answer."""
        headers = request.headers
        content_type = headers.get("Content-Type", "")
        if content_type not in ALL_ACCEPTED:
            content_type = content_type.partition(";")[0].strip().lower()
        is_json = content_type == JSON
        try:
            tenant = self._port.gate.current.admit_http("send", headers)
            signal = _signal_of(request)
            if content_type not in ALL_ACCEPTED:
                raise Refusal(UNSUPPORTED, f"Content-Type must be {PROTOBUF} or {JSON}.")
            encoding = headers.get("Content-Encoding", "").lower()
            if encoding not in ENCODINGS:
                raise Refusal(UNSUPPORTED, f"Content-Encoding must be absent, or one of {', '.join(CODECS)}.")
            body = await self._read(request, write)
            batch = await self._intake.take("http", signal, body, ENCODINGS[encoding], is_json, tenant)
        except Refusal as refusal:
            self._intake.note("http", refusal)
            return refuse(refusal, is_json)
        if batch.rejected:
            return Response(200, {"Content-Type": content_type}, responses.partly_accepted(signal, batch, is_json))
        return ALL_ACCEPTED[content_type]

    async def _read(self, request: Request, write: Callable[[bytes], None]) -> bytes:
        if not request.body.is_complete:
            self._intake.check_size(int(request.headers.get("Content-Length", "0").lstrip("0") or 0))
            if request.headers.get("Expect", "").lower() == "100-continue":
                write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return b"".join(await self._intake.gather(request.body))

    async def discard_body(self, request: Request) -> None:
        """Many senders read a refusal only once they have sent everything, and would miss it if we closed at once."""
        with suppress(Refusal, TimeoutError):
            async with asyncio.timeout(self._intake.limits.request_timeout):
                while not request.body.is_complete:
                    request.body.take()
                    await request.body.more()


def _signal_of(request: Request) -> str:
    """Any prefix will do, since vendors' SDKs add their own, such as /api/public/otel."""
    _, version, signal = request.target.decode("latin-1").partition("?")[0].rstrip("/").rpartition("/v1/")
    if not version or signal not in SIGNALS:
        raise Refusal(NOT_FOUND, "The path must end in /v1/traces, /v1/logs or /v1/metrics.")
    if request.method != b"POST":
        raise Refusal(WRONG_METHOD, "The method must be POST.")
    return signal


def refuse(refusal: Refusal, as_json: bool) -> Response:
    reason = refusal.reason
    headers = {"Content-Type": JSON if as_json else PROTOBUF, **ERROR_HEADERS.get(reason, {})}
    if reason.is_retryable:
        headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    return Response(reason.http_status, headers, responses.failure(refusal, as_json))
