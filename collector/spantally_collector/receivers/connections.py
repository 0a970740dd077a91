"""What the connections of both receivers share. Each is an asyncio protocol, since a general server doubles a request's cost."""

import asyncio
import time
from typing import Any

from spantally_collector.net.listeners import SHUTDOWN_SECONDS, Port


class Connection:
    """It is in `open_connections` for as long as it is open. With no request for limits.idle_timeout, it stops."""

    def __init__(self, port: Port, open_connections: set["Connection"]) -> None:
        self.tasks: set[asyncio.Task[None]] = set()  # one for each request that is being answered
        self._port = port
        self._open_connections = open_connections
        self._loop = asyncio.get_running_loop()
        self._transport: Any = None
        self._is_stopping = False
        self._idle_since = time.monotonic()
        self._idle_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._open_connections.add(self)
        self._stop_if_idle()

    def data_received(self, data: bytes) -> None:
        raise NotImplementedError

    def eof_received(self) -> None:
        """The transport then closes."""

    def connection_lost(self, error: object) -> None:
        self._open_connections.discard(self)
        if self._idle_timer is not None:
            self._idle_timer.cancel()

    def pause_writing(self) -> None:
        """Answers are tiny, so this sender never reads them."""
        self._transport.abort()

    def resume_writing(self) -> None:
        pass

    def stop(self) -> None:
        """Requests that have begun are still answered."""
        self._is_stopping = True
        if not self.tasks:
            self._transport.close()

    def _stop_if_idle(self) -> None:
        left = self._port.limits.idle_timeout - (0 if self.tasks else time.monotonic() - self._idle_since)
        if left > 0:
            self._idle_timer = self._loop.call_later(left, self._stop_if_idle)
        else:
            self.stop()
            self._idle_timer = self._loop.call_later(SHUTDOWN_SECONDS, self._transport.abort)  # a close waits for the peer

    def _start(self, answering: Any) -> None:
        """Takes a coroutine, which calls `_end` when it is done."""
        self.tasks.add(self._loop.create_task(answering))

    def _end(self) -> None:
        task: Any = asyncio.current_task(self._loop)
        self.tasks.discard(task)
        self._idle_since = time.monotonic()
        if self._is_stopping and not self.tasks:
            self._transport.close()

    def _write(self, data: bytes) -> None:
        if data and not self._transport.is_closing():
            self._transport.write(data)
