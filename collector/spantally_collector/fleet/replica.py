"""Copies this instance's ledger to PostgreSQL, off the request path. While PostgreSQL is away, the changes wait on disk."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Final

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from spantally.problems import Cause, Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.store.database import Database
from spantally_collector.tasks import Tasks

if TYPE_CHECKING:
    from spantally_collector.fleet.replicator import Copier

COPY_SECONDS: Final = 1
DRAIN_SECONDS: Final = 10
# Triggers, so that `import`, `reprice` and `erase` are copied too.
TRIGGERS: Final = {"run_added": "INSERT", "run_changed": "UPDATE"}

REPLICA_BEHIND: Final = Cause(
    "replica_behind",
    "PostgreSQL could not be written. The changes wait in the data folder, and the fleet's reports lack them until then.",
    "Check that PostgreSQL is up, and the URL in the environment variable that ledger.postgres.url_env names.",
)


def _record_changes(database: Database, is_wanted: bool) -> None:
    if is_wanted == bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'run_added'").fetchone()):
        return
    with database.transaction():
        database.execute("DELETE FROM changes")
        for name, event in TRIGGERS.items():
            noted = "INSERT INTO changes (run) VALUES (new.id)"
            database.execute(
                f"CREATE TRIGGER {name} AFTER {event} ON runs BEGIN {noted}; END" if is_wanted else f"DROP TRIGGER {name}"
            )
        if is_wanted:
            database.execute("INSERT INTO changes (run) SELECT id FROM runs")
            database.put("instance", database.get("instance") or secrets.token_hex(8))


class Replica:
    def __init__(
        self,
        config: LiveConfig,
        database: Database,
        problems: Problems,
        copier: "Copier",
        thread: ThreadPoolExecutor,
        totals: FleetTotals,
    ) -> None:
        self._config, self._database, self._problems, self._copier, self._thread = config, database, problems, copier, thread
        self.totals = totals
        self._failure = ""

    def status(self) -> dict[str, object]:
        return {"backlog": self._backlog(), "failure": self._failure}

    def _backlog(self) -> int:
        query = "SELECT coalesce((SELECT max(id) FROM changes) - (SELECT min(id) FROM changes) + 1, 0)"
        return int(self._database.execute(query).fetchone()[0])

    async def copy(self) -> None:
        try:
            while last := await asyncio.wrap_future(self._thread.submit(self._copier.step, self._config.current)):
                self._database.execute("DELETE FROM changes WHERE id <= ?", (last,))
            self._failure = ""
        except ConnectionError as error:
            self._failure = str(error)
            self._problems.note(REPLICA_BEHIND, detail=self._failure)

    async def drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await self.copy()
                while self._config.current.ledger.ephemeral and self._backlog():
                    await asyncio.sleep(COPY_SECONDS)
                    await self.copy()

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "spantally_replica_backlog", "Changes to runs that PostgreSQL does not have yet.", self._backlog()
        )


@asynccontextmanager
async def replicating(config: LiveConfig, database: Database, problems: Problems, tasks: Tasks) -> AsyncIterator[Replica | None]:
    postgres = config.current.ledger.postgres
    _record_changes(database, is_wanted=postgres is not None)
    if postgres is None:
        yield None
        return
    from spantally_collector.fleet.connection import settings_of
    from spantally_collector.fleet.replicator import Copier

    settings_of(postgres)
    totals = FleetTotals()
    with ThreadPoolExecutor(1, "replica") as thread:
        copier = thread.submit(Copier, config.current, postgres, database.get("instance"), totals).result()
        replica = Replica(config, database, problems, copier, thread, totals)
        try:
            async with tasks.every(COPY_SECONDS, replica.copy):
                yield replica
            await tasks.run_guarded(replica.drain)
        finally:
            thread.submit(copier.close)
