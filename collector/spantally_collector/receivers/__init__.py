"""The OTLP receivers. Both transports hand what they get to one intake."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Any

from spantally_collector.net.listeners import SHUTDOWN_SECONDS, Port
from spantally_collector.receivers import grpc, http
from spantally_collector.receivers.connections import Connection
from spantally_collector.receivers.grpc_connection import GrpcConnection
from spantally_collector.receivers.http_connection import HttpConnection
from spantally_collector.receivers.intake import Intake


@asynccontextmanager
async def serving(grpc_port: Port, http_port: Port, intake: Intake, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    with closing(intake):
        async with (
            _accepting(grpc_port, "h2", GrpcConnection, grpc.Receiver(grpc_port, intake, is_ready)),
            _accepting(http_port, "http/1.1", HttpConnection, http.Receiver(http_port, intake)),
        ):
            yield


@asynccontextmanager
async def _accepting(port: Port, protocol: str, connect: Callable[..., Any], receiver: object) -> AsyncIterator[None]:
    connections: set[Connection] = set()
    try:
        async with port.accepting(partial(connect, port, connections, receiver), connections.__len__, protocol):
            yield
    finally:
        tasks = [task for connection in connections for task in connection.tasks]
        for connection in list(connections):
            connection.stop()
        if tasks:
            _, unfinished = await asyncio.wait(tasks, timeout=SHUTDOWN_SECONDS)
            for task in unfinished:
                task.cancel()
            await asyncio.wait(tasks)
