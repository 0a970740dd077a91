"""Passes on what the service receives, redacted and corrected, and pushes its counters."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from spantally.accounting.counters import Counters
from spantally.problems import Problems
from spantally_collector.config.forward import Destination, Forward, Push
from spantally_collector.config.live import LiveConfig
from spantally_collector.forwarder.delay_queue import DelayQueue
from spantally_collector.forwarder.http_client import Send, over_http
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.forwarder.push_metrics import Pusher
from spantally_collector.forwarder.retry import Sender, delivering
from spantally_collector.store import sent
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.ledger import Ledger
from spantally_collector.tasks import Clock, Tasks

RELEASE_SECONDS = 0.25
FORGET_SECONDS = 30


def connect(destination: Destination) -> AbstractAsyncContextManager[Send]:
    if destination.protocol != "grpc":
        return over_http(destination)
    from spantally_collector.forwarder.grpc_client import over_grpc  # loading gRPC takes 9 MiB

    return over_grpc(destination)


@asynccontextmanager
async def forwarding(
    config: LiveConfig, forward: Forward, queue: DelayQueue, outbox: Outbox, problems: Problems, tasks: Tasks
) -> AsyncIterator[None]:
    async with connect(forward) as send, delivering(Sender(send, outbox, problems), outbox, config, tasks):
        async with tasks.every(RELEASE_SECONDS, queue.release):
            yield
        await tasks.run_guarded(queue.release_before_stop)


async def forget_sent(database: Database, ledger: Ledger, disk: Disk, idle_before: float) -> None:
    has_more = True
    while has_more:
        with database.transaction():
            has_more = sent.forget(database, ledger, idle_before)
        await disk.pause()


def forgetting(
    config: LiveConfig, database: Database, ledger: Ledger, disk: Disk, clock: Clock, tasks: Tasks
) -> AbstractAsyncContextManager[None]:
    """It runs without `forward` too, for what an earlier config has left."""
    return tasks.every(FORGET_SECONDS, lambda: forget_sent(database, ledger, disk, clock() - config.current.runs.remember))


@asynccontextmanager
async def pushing(
    push: Push, counters: Callable[[], Counters], database: Database, disk: Disk, problems: Problems, tasks: Tasks
) -> AsyncIterator[None]:
    async with connect(push) as send:
        pusher = Pusher(send, counters, database, disk, problems)
        async with tasks.every(push.interval, pusher.push):
            yield
        await tasks.run_guarded(pusher.push)
