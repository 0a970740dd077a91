"""The OTLP receivers. Both transports hand what they get to one intake."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, nullcontext
from typing import cast

from spantally_collector.net.listeners import SHUTDOWN_SECONDS, Port
from spantally_collector.receivers import grpc, http
from spantally_collector.receivers.grpc_tls import decrypted
from spantally_collector.receivers.http2 import serving_http2
from spantally_collector.receivers.http_connection import Connection
from spantally_collector.receivers.intake import Intake


@asynccontextmanager
async def serving(grpc_port: Port, http_port: Port, intake: Intake, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    with closing(intake):
        async with _serving_grpc(grpc_port, intake, is_ready), _serving_http(http_port, intake):
            yield


@asynccontextmanager
async def _serving_grpc(port: Port, intake: Intake, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    async with (
        decrypted(port) if port.tls else nullcontext(port.socket) as listener,
        serving_http2(port, listener, grpc.Receiver(port, intake, is_ready).handle),
    ):
        yield


@asynccontextmanager
async def _serving_http(port: Port, intake: Intake) -> AsyncIterator[None]:
    receiver = http.Receiver(port, intake)
    try:
        async with port.accepting(lambda: cast(asyncio.Protocol, Connection(receiver)), lambda: len(receiver.connections)):
            yield
    finally:
        for connection in receiver.connections:
            connection.stop()
        if tasks := [connection.task for connection in receiver.connections if connection.task]:
            _, unfinished = await asyncio.wait(tasks, timeout=SHUTDOWN_SECONDS)
            for task in unfinished:
                task.cancel()
            await asyncio.wait(tasks)
