"""Passes on what the service receives, redacted and corrected, and pushes its counters."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from spantally.accounting.counters import Counters
from spantally.problems import Problems
from spantally_collector.config.forward import Destination, Forward, Push
from spantally_collector.config.live import LiveConfig
from spantally_collector.forwarder.http_client import Send, over_http
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.forwarder.push_metrics import Pusher
from spantally_collector.forwarder.retry import Sender, delivering
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.tasks import Tasks

RELEASE_SECONDS = 0.25
FORGET_SECONDS = 30


def connect(destination: Destination) -> AbstractAsyncContextManager[Send]:
    if destination.protocol != "grpc":
        return over_http(destination)
    from spantally_collector.forwarder.grpc_client import over_grpc  # loading gRPC takes 9 MiB

    return over_grpc(destination)


@asynccontextmanager
async def forwarding(
    config: LiveConfig, forward: Forward, queue: "DelayQueue", outbox: Outbox, problems: Problems, tasks: Tasks
) -> AsyncIterator[None]:
    async with connect(forward) as send, delivering(Sender(send, outbox, problems), outbox, config, tasks):
        async with tasks.every(RELEASE_SECONDS, queue.release), tasks.every(FORGET_SECONDS, queue.forget):
            yield
        await tasks.run_guarded(queue.release_before_stop)


@asynccontextmanager
async def pushing(
    push: Push, counters: Callable[[], Counters], database: Database, disk: Disk, problems: Problems, tasks: Tasks
) -> AsyncIterator[None]:
    async with connect(push) as send:
        pusher = Pusher(send, counters, database, disk, problems)
        async with tasks.every(push.interval, pusher.push):
            yield
        await tasks.run_guarded(pusher.push)
