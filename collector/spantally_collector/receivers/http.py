"""OTLP over HTTP, on aiohttp's low-level server: three paths need no router."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from spantally_collector.net.listeners import SHUTDOWN_SECONDS, Port
from spantally_collector.net.status_codes import (
    INCOMPLETE,
    NOT_FOUND,
    RETRY_AFTER_SECONDS,
    UNAUTHENTICATED,
    UNSUPPORTED,
    WRONG_METHOD,
    Refusal,
)
from spantally_collector.receivers import responses
from spantally_collector.receivers.decompression import CODECS
from spantally_collector.receivers.intake import SIGNALS, Intake

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# None of these can be sent by a web page unless the server agrees to it first, which this one never does.
CONTENT_TYPES = (PROTOBUF, JSON, "application/protobuf")
ENCODINGS = {"": None, "identity": None} | {name: name for name in CODECS}
ERROR_HEADERS = {UNAUTHENTICATED: {"WWW-Authenticate": "Bearer"}, WRONG_METHOD: {"Allow": "POST"}}


class Receiver:
    def __init__(self, port: Port, intake: Intake) -> None:
        self._port = port
        self._intake = intake

    async def handle(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        content_type = headers.get("Content-Type", "").partition(";")[0].strip().lower()
        is_json = content_type == JSON
        try:
            tenant = self._port.gate.current.admit_http("send", headers)
            # Any prefix will do, since vendors' SDKs add their own, such as /api/public/otel.
            _, version, signal = request.path.rstrip("/").rpartition("/v1/")
            if not version or signal not in SIGNALS:
                raise Refusal(NOT_FOUND, "The path must end in /v1/traces, /v1/logs or /v1/metrics.")
            if request.method != "POST":
                raise Refusal(WRONG_METHOD, "The method must be POST.")
            if content_type not in CONTENT_TYPES:
                raise Refusal(UNSUPPORTED, f"Content-Type must be {PROTOBUF} or {JSON}.")
            encoding = headers.get("Content-Encoding", "").lower()
            if encoding not in ENCODINGS:
                raise Refusal(UNSUPPORTED, f"Content-Encoding must be absent, or one of {', '.join(CODECS)}.")
            content = request.content
            body = content.read_nowait() if content.is_eof() else await self._wait_for_body(request)
            batch = await self._intake.take("http", signal, body, ENCODINGS[encoding], is_json, tenant)
        except Refusal as refusal:
            self._intake.note("http", refusal)
            return _refuse(refusal, is_json)
        return web.Response(body=responses.success(signal, batch, is_json), headers={"Content-Type": content_type})

    async def _wait_for_body(self, request: web.BaseRequest) -> bytes:
        content = request.content
        self._intake.check_size(request.content_length or 0)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport is not None:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

        async def read() -> tuple[bytes, bool]:
            try:
                return await content.readany(), not content.at_eof()
            except (OSError, HttpProcessingError, web.RequestPayloadError):
                raise Refusal(INCOMPLETE, "The body was cut off.") from None

        return b"".join(await self._intake.gather(read, self._intake.limits.request_bytes))


def _refuse(refusal: Refusal, as_json: bool) -> web.Response:
    reason = refusal.reason
    headers = {"Content-Type": JSON if as_json else PROTOBUF, **ERROR_HEADERS.get(reason, {})}
    if reason.is_retryable:
        headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    response = web.Response(status=reason.http_status, body=responses.failure(refusal, as_json), headers=headers)
    if reason is INCOMPLETE:
        response.force_close()
    return response


@asynccontextmanager
async def serving(port: Port, intake: Intake) -> AsyncIterator[None]:
    server = web.Server(Receiver(port, intake).handle, **port.aiohttp_options())
    try:
        async with port.accepting(server, lambda: len(server.connections)):
            yield
    finally:
        server.pre_shutdown()
        await server.shutdown(SHUTDOWN_SECONDS)
