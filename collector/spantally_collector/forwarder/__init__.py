"""Passes on what the service receives, redacted and corrected, and pushes its counters."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from spantally_collector.config.forward import Destination
from spantally_collector.forwarder.delay_queue import Holding
from spantally_collector.forwarder.http_client import Send, over_http
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.forwarder.push_metrics import Pusher
from spantally_collector.forwarder.retry import delivering

if TYPE_CHECKING:
    from spantally_collector.server.service import Service

RELEASE_SECONDS = 0.25
FORGET_SECONDS = 30


def connect(destination: Destination) -> AbstractAsyncContextManager[Send]:
    if destination.protocol != "grpc":
        return over_http(destination)
    from spantally_collector.forwarder.grpc_client import over_grpc  # loading gRPC takes 9 MiB

    return over_grpc(destination)


@asynccontextmanager
async def running(service: "Service") -> AsyncIterator[None]:
    config = service.config
    async with AsyncExitStack() as stack:
        if config.forward:
            outbox = Outbox(service, config.forward.outbox_bytes)
            holding = Holding(service, config.forward, outbox)
            await stack.enter_async_context(delivering(service, await stack.enter_async_context(connect(config.forward)), outbox))
            stack.push_async_callback(service.surviving, holding.release_before_stop)
            await stack.enter_async_context(service.every(RELEASE_SECONDS, holding.release))
            await stack.enter_async_context(service.every(FORGET_SECONDS, holding.forget))
        else:
            service.status["forward"] = dict
        if config.push_metrics:
            pusher = Pusher(service, await stack.enter_async_context(connect(config.push_metrics)))
            stack.push_async_callback(service.surviving, pusher.push)
            await stack.enter_async_context(service.every(config.push_metrics.interval, pusher.push))
        yield
