"""Wires the parts of the service to one event loop, which owns all their state."""

import asyncio
import logging
import sqlite3
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Final

from aiohttp import web as aiohttp_web
from prometheus_client import CollectorRegistry, ProcessCollector

from spantally.problems import Cause, Problems
from spantally_collector import budgets, forwarder, receivers
from spantally_collector.config.load import check_config
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.fleet import replica
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.garbage import collect_seldom
from spantally_collector.server.pipeline import STORE_FAILED, Also, Pipeline
from spantally_collector.store import checkpoints
from spantally_collector.store.database import Database, sole_service
from spantally_collector.store.problem_log import ProblemTotals, store_problems
from spantally_collector.web import app, page
from spantally_collector.web.prometheus import Metrics

log = logging.getLogger(__name__)

TICK_SECONDS: Final = 0.2
STATUS_SECONDS: Final = 2
TIDY_SECONDS: Final = 5
# How long the loop stands still for a command that is writing, before it tells senders to retry.
BUSY_MILLISECONDS: Final = 2000
NEED_RESTART: Final = ("listen", "tls", "data_dir", "forward", "push_metrics")
# In the order in which they start. They stop in the opposite one.
PARTS: Final = (checkpoints, replica, forwarder, budgets, page, app)

TASK_FAILED: Final = Cause(
    "task_failed",
    "A fault in spantally interrupted some background work, which is tried again.",
    "Please report it, with the log.",
)

Work = Callable[[], Awaitable[object]]


class Service:
    def __init__(self, config: Config, database: Database) -> None:
        self.config, self.database = config, database
        # Waits must not follow the wall clock's jumps, nor go back after a restart.
        self._epoch = max(time.time(), database.get("clock") or 0, _latest_arrival(database)) - time.monotonic()
        database.execute(f"PRAGMA busy_timeout = {BUSY_MILLISECONDS}")
        self.problems = Problems()
        self.registry = CollectorRegistry(auto_describe=False)
        ProcessCollector(registry=self.registry)
        self.routes: list[aiohttp_web.AbstractRouteDef] = []
        self.on_reload: list[Callable[[Config], None]] = []
        self.status: dict[str, Callable[[], object]] = {}  # each is saved now and then, for `spantally status`
        self.addresses: dict[str, str] = {}
        self.ready = False
        # Set by the forwarder. It is given each request, and returns what to write with the request's journal row.
        self.hold: Callable[[str, bytes, float], Also] | None = None
        self.fleet_totals: FleetTotals | None = None
        self.pipeline = Pipeline(config, database, self.problems, self.clock)
        self.metrics = Metrics(self)
        self.problem_totals = ProblemTotals(database, self.problems)
        self._logged: set[str] = set()
        self._saved: dict[str, object] = {}

    def clock(self) -> float:
        return self._epoch + time.monotonic()

    def reload(self, config: Config) -> None:
        """Raises UserError, with nothing changed, if the config cannot be followed."""
        fixed = [name for name in NEED_RESTART if getattr(config, name) != getattr(self.config, name)]
        if config.ledger.postgres != self.config.ledger.postgres or config.ledger.fsync != self.config.ledger.fsync:
            fixed.append("ledger")
        if fixed:
            raise UserError(f"Changing {' and '.join(fixed)} needs a restart.")
        check_config(config)
        self.config = config
        for follow in (self.pipeline.follow, *self.on_reload):
            follow(config)

    async def surviving(self, work: Work) -> None:
        try:
            await work()
        except sqlite3.Error as error:
            self.problems.note(STORE_FAILED, detail=str(error))
        except Exception as error:
            if (kind := f"{TASK_FAILED.name} {type(error).__name__}") not in self._logged:
                self._logged.add(kind)
                log.exception("Background work failed. Further faults of this type are only counted.")
            self.problems.note(TASK_FAILED, detail=type(error).__name__)

    @asynccontextmanager
    async def every(self, seconds: float, work: Work) -> AsyncIterator[None]:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                await self.surviving(work)

        task = asyncio.create_task(repeat())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def save_status(self) -> None:
        for cause, emitter, detail in self.problems.counts:
            if cause.name not in self._logged:
                self._logged.add(cause.name)
                log.warning(
                    "%s: %s %r See `spantally status`.", cause.name, cause.meaning, " ".join(filter(None, (emitter, detail)))
                )
        news = {name: value for name, report in self.status.items() if (value := report()) != self._saved.get(name)}
        if news or self.problems.counts:
            with self.database.transaction():
                store_problems(self.database, self.problems, time.time())
                for name, value in news.items():
                    self.database.put(f"status:{name}", value)
                self.database.put("clock", self.clock())
            self.problem_totals.drain()
            self._saved |= news


def _latest_arrival(database: Database) -> float:
    row = database.execute("SELECT arrived FROM journal ORDER BY id DESC").fetchone()
    return float(row[0]) if row else 0


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[Service]:
    """Intake stops first, then all that it took is resolved, and only then do the other parts stop."""
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_service(config.data_dir))
        service = Service(config, stack.enter_context(Database(config.data_dir, "create", config.ledger.fsync)))
        stack.push_async_callback(service.surviving, service.save_status)
        for part in PARTS:
            await stack.enter_async_context(part.running(service))
        stack.push_async_callback(service.surviving, service.pipeline.finish)
        for seconds, work in (
            (TICK_SECONDS, service.pipeline.tick),
            (STATUS_SECONDS, service.save_status),
            (TIDY_SECONDS, service.pipeline.tidy),
        ):
            await stack.enter_async_context(service.every(seconds, work))
        await stack.enter_async_context(receivers.running(service))
        collect_seldom()
        # Each SQLite call gives up the interpreter, and must get it back quickly from a thread that is writing a report.
        sys.setswitchinterval(0.0001)
        service.ready = True
        try:
            yield service
        finally:
            service.ready = False
