"""One connection to the gRPC receiver. HTTP/2 itself, with its limits on floods, is libnghttp2's, through ngh2."""

from contextlib import suppress
from typing import Any, Final, final

import ngh2

from spantally_collector.net.listeners import Port
from spantally_collector.receivers.body import Body
from spantally_collector.receivers.connections import Connection
from spantally_collector.receivers.grpc import Answer, Receiver
from spantally_collector.receivers.http_response import Response

WINDOW_BYTES: Final = 4 << 20  # what a connection may send ahead of our reading
SETTINGS: Final = {
    ngh2.Setting.MAX_CONCURRENT_STREAMS: 256,
    ngh2.Setting.INITIAL_WINDOW_SIZE: WINDOW_BYTES,
    ngh2.Setting.MAX_FRAME_SIZE: 1 << 16,  # ngh2 holds each frame until it is whole
}
NO_ERROR: Final = 0

# Compiled, a module's attribute would be looked up at each use.
_REQUEST: Final[Any] = ngh2.RequestReceived
_DATA: Final[Any] = ngh2.DataReceived
_TRAILERS: Final[Any] = ngh2.TrailersReceived
_STREAM_CLOSED: Final[Any] = ngh2.StreamClosed


@final
class GrpcConnection(Connection):
    def __init__(self, port: Port, open_connections: set[Connection], receiver: Receiver) -> None:
        super().__init__(port, open_connections)
        self._receiver = receiver
        self._http2: Any = ngh2.Connection(ngh2.Role.SERVER)
        self._http2.initiate_connection(SETTINGS)
        self._http2.set_local_window_size(WINDOW_BYTES)
        self._bodies: dict[int, Body] = {}  # by stream, until it is answered or closed
        self._speaks_http2 = False  # nothing is sent before the sender has shown that
        self._has_failed = False
        self._will_flush = False

    def data_received(self, data: bytes) -> None:
        if self._has_failed:
            return
        try:
            self._http2.receive_data(data)
        except ngh2.NGH2Error:
            self._fail()
            return
        self._take_events()
        self._flush()

    def connection_lost(self, error: object) -> None:
        super().connection_lost(error)
        for body in self._bodies.values():
            body.cut_off()
        self._bodies.clear()

    def stop(self) -> None:
        if self._speaks_http2 and not self._is_stopping:
            with suppress(ngh2.NGH2Error):
                self._http2.send_goaway()
                self._flush()
        super().stop()

    def _flush(self) -> None:
        """Sending can bring events too, such as a stream's end."""
        self._will_flush = False
        if self._speaks_http2 and not self._has_failed and self._http2.want_write:
            self._write(self._http2.data_to_send())
            self._take_events()

    def _take_events(self) -> None:
        events: list[Any] = self._http2.events()
        for event in events:
            kind = type(event)
            if kind is _REQUEST:
                self._bodies[event.stream_id] = body = Body()
                self._start(self._answer(event.stream_id, dict(event.headers), body))
            if kind is _REQUEST or kind is _DATA or kind is _TRAILERS:
                self._add_to_body(event, kind)
            elif kind is _STREAM_CLOSED:
                closed = self._bodies.pop(event.stream_id, None)
                if closed is not None:
                    closed.cut_off()
            elif kind is ngh2.SettingsReceived:
                self._speaks_http2 = True
            elif kind is ngh2.ConnectionClosed:
                self._fail()

    def _add_to_body(self, event: Any, kind: object) -> None:
        body = self._bodies.get(event.stream_id)
        if body is not None:
            if kind is _DATA:
                body.add(event.data)
            if kind is _TRAILERS or event.end_stream:
                body.finish()

    def _fail(self) -> None:
        """A sender of HTTP/1.1 is left to close, since it may read our answer only once it has sent everything."""
        if self._has_failed:
            return
        self._has_failed = True
        if self._speaks_http2:
            with suppress(ngh2.NGH2Error):
                self._write(self._http2.data_to_send())
            self._transport.close()
        else:
            self._write(Response(415, {"Content-Type": "text/plain"}, self._receiver.point_elsewhere()).closing)

    async def _answer(self, stream: int, headers: dict[bytes, bytes], body: Body) -> None:
        try:
            answer = await self._receiver.answer(headers, body)
            if self._bodies.pop(stream, None) is not None and not self._has_failed:
                self._send(stream, answer, body.is_complete)
        finally:
            if self._is_stopping:
                self._flush()
            self._end()

    def _send(self, stream: int, answer: Answer, has_whole_body: bool) -> None:
        http2 = self._http2
        try:
            http2.send_response(stream, answer.headers, end_stream=not answer.body)
            if answer.body:
                http2.send_data(stream, answer.body, end_stream=not answer.trailers)
            if answer.trailers:
                http2.send_trailers(stream, answer.trailers)
            if not has_whole_body:  # so that the sender stops
                self._flush()
                http2.reset_stream(stream, NO_ERROR)
        except ngh2.NGH2Error:
            self._fail()
        if len(self.tasks) == 1:
            self._flush()
        elif not self._will_flush:  # calls that were stored together are answered in one write
            self._will_flush = True
            self._loop.call_soon(self._flush)
