"""One connection to the HTTP receiver, as an asyncio protocol. A general server would double what a small request costs."""

import asyncio
from http import HTTPStatus
from typing import Any, Final, final

from mypy_extensions import trait

from spantally_collector.net.status_codes import INCOMPLETE, Refusal
from spantally_collector.receivers.deadlines import Deadlines
from spantally_collector.receivers.http_requests import NotHttp, Request, RequestParser

READ_AHEAD_BYTES: Final = 1 << 20  # beyond what has been asked for
_STATUS_LINES: Final = {status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n" for status in HTTPStatus}


@final
class Response:
    def __init__(self, status: int, headers: dict[str, str], body: bytes) -> None:
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        self.head = f"{_STATUS_LINES[status]}{lines}Content-Length: {len(body)}\r\n".encode()
        self.body = body


@trait
class Site:
    """What connections serve."""

    deadlines: Deadlines
    connections: set["Connection"]

    def idle_seconds(self) -> float:
        raise NotImplementedError

    def request_seconds(self) -> float:
        raise NotImplementedError

    async def answer(self, request: Request, connection: "Connection") -> Response:
        raise NotImplementedError

    def answer_malformed(self) -> Response:
        raise NotImplementedError


@final
class Connection:
    """Its task answers one request after another."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._parser = RequestParser()
        self._loop = asyncio.get_running_loop()
        self._transport: Any = None
        self.task: asyncio.Task[None] | None = None
        self._news: asyncio.Future[None] | None = None  # what the task waits on for more bytes
        self._unasked_bytes = 0
        self._has_ended = False  # no more is read
        self._is_malformed = False
        self._is_stopping = False

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._site.connections.add(self)
        self.task = self._loop.create_task(self._serve())

    def data_received(self, data: bytes) -> None:
        if self._has_ended:
            return
        try:
            self._parser.feed(data)
        except NotHttp:
            self._has_ended = self._is_malformed = True
        self._unasked_bytes += len(data)
        if self._unasked_bytes > READ_AHEAD_BYTES:
            self._transport.pause_reading()
        self._wake()

    def eof_received(self) -> None:
        """The transport then closes."""

    def connection_lost(self, error: object) -> None:
        self._has_ended = True
        self._wake()

    def pause_writing(self) -> None:
        """Answers are tiny, so this sender never reads them."""
        self._transport.abort()

    def resume_writing(self) -> None:
        pass

    def stop(self) -> None:
        """A request that has begun is still answered."""
        self._is_stopping = True
        self._wake()

    def _wake(self) -> None:
        news, self._news = self._news, None
        if news is not None and not news.done():
            news.set_result(None)

    def _more(self) -> "asyncio.Future[None]":
        if self._unasked_bytes > READ_AHEAD_BYTES:
            self._transport.resume_reading()
        self._unasked_bytes = 0
        self._news = self._loop.create_future()
        return self._news

    def invite_body(self) -> None:
        self._write(b"HTTP/1.1 100 Continue\r\n\r\n")

    async def read_body(self, request: Request) -> tuple[bytes, bool]:
        """Its next piece, and whether more follow."""
        while not request.chunks and not request.is_complete:
            if self._has_ended:
                raise Refusal(INCOMPLETE, "The body was cut off.")
            await self._more()
        return request.take_body(), not request.is_complete

    async def _serve(self) -> None:
        site, requests = self._site, self._parser.requests
        try:
            while not self._transport.is_closing():
                task = site.deadlines.start(site.idle_seconds())
                while not (requests or self._has_ended or self._is_stopping):
                    await self._more()
                site.deadlines.stop(task)
                if not requests:
                    if self._is_malformed:
                        self._send(site.answer_malformed(), True)
                    return
                request = requests.pop(0)
                response = await site.answer(request, self)
                # An answer to HEAD must have no body, and whoever has not sent the body may never do so.
                is_last = self._is_stopping or not (request.keeps_alive and request.is_complete) or request.method == b"HEAD"
                self._send(response, is_last)
                if is_last:
                    await self._discard_body(request)
                    return
                if requests:  # a sender that does not wait for its answers must leave others their turn
                    await asyncio.sleep(0)
        finally:
            self._has_ended = True
            site.connections.discard(self)
            self._parser.close()
            self._transport.close()

    async def _discard_body(self, request: Request) -> None:
        """Many senders read the answer only once they have sent everything, and would miss it if we closed now."""
        task = self._site.deadlines.start(self._site.request_seconds())
        while not (request.is_complete or self._has_ended or self._is_stopping):
            request.take_body()
            await self._more()
        self._site.deadlines.stop(task)

    def _send(self, response: Response, is_last: bool) -> None:
        self._write(response.head + (b"Connection: close\r\n\r\n" if is_last else b"\r\n") + response.body)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
