"""Turns the bytes of one HTTP/1.1 connection into requests, with httptools."""

from typing import Any, Final, final

import httptools

from spantally_collector.receivers.body import Body

MAX_HEAD_BYTES: Final = 1 << 16  # also of what lies between two chunks, or after the last

# The headers that anything reads, by their names in lower case.
_NAMES: Final = {
    name.lower().encode(): name
    for name in (
        "Authorization", "Content-Encoding", "Content-Length", "Content-Type", "Expect", "Host", "Origin", "Transfer-Encoding",
    )
}  # fmt: skip


class NotHttp(Exception):
    pass


@final
class Request:
    def __init__(self) -> None:
        self.method = b""
        self.target = b""
        self.headers: dict[str, str] = {}
        self.keeps_alive = False
        self.body = Body()


@final
class RequestParser:
    """A request is added to `requests` once its head is whole. httptools calls the methods that begin with `on_`."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._parser: Any = httptools.HttpRequestParser(self)
        self._request = Request()
        self._has_head = False
        self._head_bytes = 0

    def close(self) -> None:
        self._request.body.cut_off()
        self._parser = None  # it points back here

    def feed(self, data: bytes) -> None:
        """Raises NotHttp."""
        self._head_bytes += len(data)
        while True:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                raise NotHttp from None
        if self._head_bytes > MAX_HEAD_BYTES:
            raise NotHttp

    def _without_upgrade(self) -> bytes:
        """Java's client offers HTTP/2. httptools stops before the body of such a request, so a new parser gets a plain head."""
        self._parser = httptools.HttpRequestParser(self)
        headers = self._request.headers
        lines = [f"{name}: {headers[name]}\r\n" for name in ("Content-Length", "Transfer-Encoding") if name in headers]
        return f"POST / HTTP/1.1\r\n{''.join(lines)}\r\n".encode("latin-1")

    def on_url(self, piece: bytes) -> None:
        if not self._has_head:
            self._request.target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        known = _NAMES.get(name.lower())
        if known is not None and not self._has_head:
            self._request.headers.setdefault(known, value.decode("latin-1").rstrip())

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self._has_head:
            self._has_head = True
            self._request.method, self._request.keeps_alive = self._parser.get_method(), self._parser.should_keep_alive()
            self.requests.append(self._request)

    def on_body(self, chunk: bytes) -> None:
        self._head_bytes = 0
        self._request.body.add(chunk)

    def on_message_complete(self) -> None:
        if not self._parser.should_upgrade():
            self._request.body.finish()
            self._request, self._has_head, self._head_bytes = Request(), False, 0
