"""Wires the parts of the service to one event loop, which owns all their state."""

import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Final

from prometheus_client import CollectorRegistry, ProcessCollector

from spantally.problems import Problems
from spantally_collector import budgets, forwarder, receivers
from spantally_collector.config.live import LiveConfig
from spantally_collector.config.model import Config
from spantally_collector.fleet.replica import Replica, replicating
from spantally_collector.forwarder.delay_queue import DelayQueue
from spantally_collector.forwarder.log_follower import stop_following
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.garbage import collect_seldom
from spantally_collector.net.listeners import Port
from spantally_collector.net.routes import Route
from spantally_collector.receivers.intake import Hold, Intake
from spantally_collector.server.day_files import LOOK_SECONDS, DayFiles
from spantally_collector.server.pipeline import Pipeline
from spantally_collector.server.preflight import check_config, check_reloadable
from spantally_collector.server.status import StatusLog
from spantally_collector.store.database import Database, sole_service
from spantally_collector.store.disk import CHECKPOINT_SECONDS, Disk
from spantally_collector.store.journal import latest_arrival
from spantally_collector.tasks import Clock, Tasks
from spantally_collector.web import app, page
from spantally_collector.web.prometheus import Metrics
from spantally_collector.web.report_pool import ReportPool
from spantally_collector.web.report_routes import report_routes

TICK_SECONDS: Final = 0.2
STATUS_SECONDS: Final = 2
RETENTION_SECONDS: Final = 5
IDLE_REPORTS_SECONDS: Final = 10


def steady_clock(database: Database) -> Clock:
    """Waits must not follow the wall clock's jumps, nor go back after a restart."""
    epoch = max(time.time(), database.get("clock") or 0, latest_arrival(database)) - time.monotonic()
    return lambda: epoch + time.monotonic()


class Service:
    def __init__(self, config: Config, database: Database) -> None:
        self.config = LiveConfig(config)
        self.problems = Problems()
        self._disk = Disk(database)
        self.tasks = Tasks(self.problems, self._disk.writable)
        self.addresses: dict[str, str] = {}
        self.routes: list[Route] = []
        self.is_started = False
        self._ports: list[Port] = []
        self._database = database
        self._clock = steady_clock(database)
        self._status = StatusLog(database, self.problems, self._clock)
        self._registry = CollectorRegistry(auto_describe=False)
        ProcessCollector(registry=self._registry)
        database.hand_to_loop()
        self.pipeline = Pipeline(config, database, self._disk, self.problems, self._clock)
        self.config.subscribe(self.pipeline.prepare_config)

    def reconfigure(self, config: Config) -> None:
        """Raises UserError, with nothing changed, if the config cannot be followed."""
        check_reloadable(self.config.current, config)
        check_config(config)
        self.config.reconfigure(config)

    async def start(self, stack: AsyncExitStack) -> None:
        """Parts stop in the opposite order: intake first, then all that it took is resolved, and only then the others."""
        stack.enter_context(self._disk.running(self.config.current.ledger.fsync))
        stack.push_async_callback(self.tasks.run_guarded, self._status.save)
        await stack.enter_async_context(self.tasks.every(CHECKPOINT_SECONDS, self._disk.checkpoint_if_due))
        replica = await self._start_replica(stack)
        hold = await self._start_forwarding(stack)
        await self._start_pushing(stack)
        await self._start_web(stack, await self._start_budgets(stack, replica))
        await self._start_pipeline(stack)
        await self._start_receivers(stack, hold)

    def is_ready(self) -> bool:
        return self.is_started and all(port.is_serving() for port in self._ports)

    def _bind(self, name: str) -> Port:
        port = Port(name, self.config, self.problems)
        self._ports.append(port)
        self.addresses[name] = port.address
        return port

    async def _start_replica(self, stack: AsyncExitStack) -> Replica | None:
        copying = replicating(self.config, self.pipeline.ledger, self.problems, self.tasks, self._clock)
        replica = await stack.enter_async_context(copying)
        if replica is None:
            self._status.add("replica", dict)
            return None
        self._status.add("replica", replica.status)
        self._registry.register(replica)
        return replica

    async def _start_forwarding(self, stack: AsyncExitStack) -> Hold | None:
        forward, pipeline = self.config.current.forward, self.pipeline
        forgetting = forwarder.forgetting(self.config, self._database, pipeline.ledger, self._disk, self._clock, self.tasks)
        await stack.enter_async_context(forgetting)
        if forward is None:
            stop_following(pipeline.ledger)
            self._status.add("forward", dict)
            return None
        outbox = Outbox(self._database, self._disk, self.problems, forward.outbox_bytes)
        self._status.add("forward", outbox.status)
        self._registry.register(outbox)
        queue = DelayQueue(self.config, forward, pipeline, outbox, self.problems, self._clock)
        await stack.enter_async_context(forwarder.forwarding(self.config, forward, queue, outbox, self.problems, self.tasks))
        return queue.hold

    async def _start_pushing(self, stack: AsyncExitStack) -> None:
        if push := self.config.current.push_metrics:
            await stack.enter_async_context(
                forwarder.pushing(push, lambda: self.pipeline.counters, self._database, self._disk, self.problems, self.tasks)
            )

    async def _start_budgets(self, stack: AsyncExitStack, replica: Replica | None) -> list[Route]:
        running = budgets.running(self.config, self.pipeline, replica, self.problems, self.tasks, self._registry, self._clock)
        return await stack.enter_async_context(running)

    async def _start_web(self, stack: AsyncExitStack, budget_routes: list[Route]) -> None:
        async def catch_up() -> None:
            await self.tasks.run_guarded(self.pipeline.catch_up_if_quiet)

        async def flush() -> None:
            await self.tasks.run_guarded(self._disk.flush)

        metrics = Metrics(self.pipeline, self._registry, self._status.problem_totals, catch_up, flush)
        self._registry.register(metrics)
        pool = ReportPool(self.config, self._disk.make_room_for_reader)
        self.routes = [
            *app.own_routes(metrics, self.is_ready),
            *page.routes(pool.prepare),
            *budget_routes,
            *report_routes(self.config, pool, self.addresses, catch_up),
        ]
        await stack.enter_async_context(app.serving(self._bind("web"), self.routes, self.config, self.problems))
        stack.push_async_callback(pool.close)
        await stack.enter_async_context(self.tasks.every(IDLE_REPORTS_SECONDS, pool.end_idle))

    async def _start_pipeline(self, stack: AsyncExitStack) -> None:
        stack.push_async_callback(self.tasks.run_guarded, self.pipeline.finish)
        await stack.enter_async_context(self.tasks.every(TICK_SECONDS, self.pipeline.tick))
        await stack.enter_async_context(self.tasks.every(STATUS_SECONDS, self._status.save))
        await stack.enter_async_context(self.tasks.every(TICK_SECONDS / 2, self._status.save_until_received))
        await stack.enter_async_context(self.tasks.every(RETENTION_SECONDS, self.pipeline.apply_retention))
        day_files = DayFiles(self.config, self.pipeline.ledger, self.problems)
        await stack.enter_async_context(self.tasks.every(LOOK_SECONDS, day_files.update_if_due))

    async def _start_receivers(self, stack: AsyncExitStack, hold: Hold | None) -> None:
        intake = Intake(self.config, self.pipeline, hold, self._database, self.problems, self._clock)
        self._status.add("seen", intake.seen)
        self._status.add("token_metrics", intake.tokens.report)
        self._registry.register(intake)
        await stack.enter_async_context(receivers.serving(self._bind("grpc"), self._bind("http"), intake, self.is_ready))


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[Service]:
    check_config(config)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_service(config.data_dir))
        service = Service(config, stack.enter_context(Database(config.data_dir, "create")))
        await service.start(stack)
        collect_seldom()
        # Each SQLite call gives up the interpreter, and must get it back quickly from a thread that is copying to PostgreSQL.
        if config.ledger.postgres:
            sys.setswitchinterval(0.0001)
        service.is_started = True
        try:
            yield service
        finally:
            service.is_started = False
