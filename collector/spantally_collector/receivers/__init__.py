"""The OTLP receivers. Both transports hand what they get to one intake."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from spantally_collector.net.listeners import Port
from spantally_collector.receivers import grpc, http
from spantally_collector.receivers.intake import Intake


@asynccontextmanager
async def serving(grpc_port: Port, http_port: Port, intake: Intake) -> AsyncIterator[None]:
    async with grpc.serving(grpc_port, intake), http.serving(http_port, intake):
        yield
