"""The OTLP receivers. Both transports hand what they get to one intake."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from spantally_collector.receivers import grpc, http
from spantally_collector.receivers.intake import Intake

if TYPE_CHECKING:
    from spantally_collector.server.service import Service


@asynccontextmanager
async def running(service: "Service") -> AsyncIterator[None]:
    intake = Intake(service)
    async with grpc.serving(service, intake), http.serving(service, intake):
        yield
