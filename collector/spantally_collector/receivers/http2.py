"""The HTTP/2 server under the gRPC receiver."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Final

# Read when h2corn loads. In huge pages its allocator would hold 10 MiB more.
os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")

import h2corn

from spantally_collector.config.access import Limits
from spantally_collector.net.listeners import SHUTDOWN_SECONDS, Port

WINDOW_BYTES: Final = 1 << 20  # what a connection may send ahead of our reading
RESTART_SECONDS: Final = 1

Application = Callable[[Any, Any, Any], Awaitable[None]]


def _settings(limits: Limits, descriptor: int) -> h2corn.Config:
    return h2corn.Config(
        bind=(f"fd://{descriptor}",),
        grpc=True,
        lifespan="off",
        access_log=False,
        date_header=False,
        runtime_threads=1,
        h2_initial_stream_window_size=WINDOW_BYTES,
        h2_initial_connection_window_size=WINDOW_BYTES,
        limit_connections=limits.connections,
        timeout_handshake=limits.request_timeout,
        timeout_request_header=limits.request_timeout,
        timeout_keep_alive=limits.idle_timeout,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


@contextmanager
def _without_banner() -> Iterator[None]:
    """h2corn has no setting for it, and writes it past `sys.stderr`."""
    with open(os.dup(2), "wb") as real, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)


async def _start(server: h2corn.Server) -> asyncio.Task[None]:
    with _without_banner():
        running = asyncio.create_task(server.serve())
        running.add_done_callback(lambda _: running.cancelled() or running.exception())  # wait_started raises it too
        await server.wait_started()
    return running


@asynccontextmanager
async def serving_http2(port: Port, listener: socket.socket, application: Application) -> AsyncIterator[None]:
    """h2corn stops at any failure to accept a connection, as when the process runs out of files. It is then started again."""
    server = h2corn.Server(application, _settings(port.limits, listener.fileno()))
    running = await _start(server)

    async def supervise() -> None:
        nonlocal running
        while True:
            await asyncio.wait([running])
            port.report_stop(running.exception())
            await asyncio.sleep(RESTART_SECONDS)
            with suppress(OSError):
                running = await _start(server)

    with listener:
        port.is_serving = lambda: not running.done()
        supervisor = asyncio.create_task(supervise())
        try:
            yield
        finally:
            supervisor.cancel()
            listener.close()
            server.shutdown()
            await asyncio.wait([supervisor, running])
