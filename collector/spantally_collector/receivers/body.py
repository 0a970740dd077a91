"""A request's body, from the connection that receives it to the task that reads it."""

import asyncio
from typing import final

from spantally_collector.net.status_codes import INCOMPLETE, Refusal


@final
class Body:
    def __init__(self) -> None:
        self.is_complete = False
        self._chunks: list[bytes] = []
        self._is_cut_off = False
        self._news: asyncio.Future[None] | None = None

    def add(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._wake()

    def finish(self) -> None:
        self.is_complete = True
        self._wake()

    def cut_off(self) -> None:
        self._is_cut_off = True
        self._wake()

    def _wake(self) -> None:
        news, self._news = self._news, None
        if news is not None and not news.done():
            news.set_result(None)

    def take(self) -> list[bytes]:
        """What has come since the last time."""
        chunks, self._chunks = self._chunks, []
        return chunks

    def more(self) -> "asyncio.Future[None]":
        """For a body that is not complete: done when there is news of it."""
        if self._is_cut_off:
            raise Refusal(INCOMPLETE, "The body was cut off.")
        self._news = asyncio.get_running_loop().create_future()
        return self._news
