"""The OTLP receivers. Both transports hand what they get to one intake."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from spantally_collector.net.listeners import Port
from spantally_collector.receivers import grpc, http
from spantally_collector.receivers.intake import Intake


@asynccontextmanager
async def serving(grpc_port: Port, http_port: Port, intake: Intake, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    with closing(intake):
        async with grpc.serving(grpc_port, intake, is_ready), http.serving(http_port, intake):
            yield
