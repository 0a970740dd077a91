"""An HTTP/1.1 answer. The usual one is made once."""

from http import HTTPStatus
from typing import final


@final
class Response:
    def __init__(self, status: int, headers: dict[str, str], body: bytes) -> None:
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n{lines}Content-Length: {len(body)}\r\n".encode()
        self.keeping_alive = head + b"\r\n" + body
        self.closing = head + b"Connection: close\r\n\r\n" + body
