"""One connection to the HTTP receiver. It answers one request after another."""

from typing import Final, final

from spantally_collector.net.listeners import Port
from spantally_collector.receivers.connections import Connection
from spantally_collector.receivers.http import Receiver, refuse
from spantally_collector.receivers.http_requests import NotHttp, Request, RequestParser

READ_AHEAD_BYTES: Final = 1 << 20  # of requests that were sent before the last one was answered


@final
class HttpConnection(Connection):
    def __init__(self, port: Port, open_connections: set[Connection], receiver: Receiver) -> None:
        super().__init__(port, open_connections)
        self._receiver = receiver
        self._parser = RequestParser()
        self._is_malformed = False
        self._bytes_ahead = 0

    def data_received(self, data: bytes) -> None:
        if self._is_malformed:
            return
        try:
            self._parser.feed(data)
        except NotHttp:
            self._is_malformed = True
            self._parser.close()
        if not self.tasks:
            self._go_on()
        elif self._parser.requests:
            self._bytes_ahead += len(data)
            if self._bytes_ahead > READ_AHEAD_BYTES:
                self._transport.pause_reading()

    def connection_lost(self, error: object) -> None:
        super().connection_lost(error)
        self._parser.close()

    def _go_on(self) -> None:
        requests = self._parser.requests
        if self._transport.is_closing():
            return
        if requests:
            self._start(self._answer(requests.pop(0)))
        elif self._is_malformed:
            self._write(refuse(self._port.note_bad_http(), False).closing)
            self.stop()
        if self._bytes_ahead and not requests:
            self._bytes_ahead = 0
            self._transport.resume_reading()

    async def _answer(self, request: Request) -> None:
        is_last = True
        try:
            response = await self._receiver.answer(request, self._write)
            # An answer to HEAD must have no body, and whoever has not sent the body may never do so.
            is_last = self._is_stopping or not (request.keeps_alive and request.body.is_complete) or request.method == b"HEAD"
            self._write(response.closing if is_last else response.keeping_alive)
            if not request.body.is_complete and not self._is_stopping:
                await self._receiver.discard_body(request)
        finally:
            self._is_stopping = self._is_stopping or is_last
            self._end()
        self._go_on()
