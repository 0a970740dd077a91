"""The fleet as the service's loop sees it. The work is in a thread, and while PostgreSQL is away the log waits on disk."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Final, TypeVar

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from spantally.problems import Cause, Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.fleet.alert_claims import Claim
from spantally_collector.fleet.worker import Worker
from spantally_collector.store.database import Database
from spantally_collector.store.fleet_progress import backlog_of, set_membership
from spantally_collector.store.ledger import Ledger
from spantally_collector.tasks import Clock, Tasks

if TYPE_CHECKING:
    from spantally_collector.fleet.replicator import Replicator

COPY_SECONDS: Final = 1
DRAIN_SECONDS: Final = 10
CLOSE_SECONDS: Final = 1
ANSWER_SECONDS: Final = 10
# After this long without PostgreSQL, an alert is sent although another instance may send it too.
ALERT_DELAY_SECONDS: Final = 300

REPLICA_BEHIND: Final = Cause(
    "replica_behind",
    "PostgreSQL could not be written. The changes wait in the data folder, and the fleet's reports lack them until then.",
    "Check that PostgreSQL is up, and the URL in the environment variable that ledger.postgres.url_env names.",
)

Result = TypeVar("Result")


class Replica:
    def __init__(self, config: LiveConfig, local: Ledger, problems: Problems, worker: Worker, replicator: "Replicator") -> None:
        self._config, self._local, self._problems, self._worker, self._replicator = config, local, problems, worker, replicator
        self.totals = replicator.totals
        self._failure = ""
        self._last_contact = time.monotonic()

    def status(self) -> dict[str, object]:
        return {"backlog": self._backlog(), "failure": self._failure}

    def _backlog(self) -> int:
        return backlog_of(self._local) + len(self._replicator.shipper.counted_aggregates)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "spantally_replica_backlog", "Changes to runs that PostgreSQL does not have yet.", self._backlog()
        )

    async def _ask(self, job: Callable[[], Result]) -> Result | None:
        """None if PostgreSQL could not be used."""
        from spantally_collector.store import postgres

        try:
            result = await self._worker.run(job)
        except (postgres.Error, UserError) as error:
            self._failure = postgres.describe(error)
            self._problems.note(REPLICA_BEHIND, detail=self._failure)
            return None
        self._failure, self._last_contact = "", time.monotonic()
        return result

    async def copy(self, finish_at: int | None = None) -> None:
        replicator, has_more = self._replicator, True
        while has_more:
            has_more = bool(await self._ask(lambda: replicator.work(self._config.current, finish_at)))
            for (cause, emitter, detail), count in (await self._worker.run(replicator.take_problems)).items():
                self._problems.note(cause, emitter, detail, count)

    async def drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await self.copy(self._local.last_part())
                while self._config.current.ledger.ephemeral and self._backlog():
                    await asyncio.sleep(COPY_SECONDS)
                    await self.copy(self._local.last_part())

    async def claim_alert(self, digest: bytes) -> Claim:
        with suppress(TimeoutError):
            if claim := await asyncio.wait_for(self._ask(lambda: self._replicator.claim(digest)), ANSWER_SECONDS):
                return claim
        return Claim.GRANTED if time.monotonic() > self._last_contact + ALERT_DELAY_SECONDS else Claim.TAKEN

    async def note_alert_sent(self, digest: bytes) -> None:
        """If that fails, the replicator tells PostgreSQL when it has connected again."""
        telling = asyncio.ensure_future(self._ask(lambda: self._replicator.note_sent([digest])))
        await asyncio.wait([telling], timeout=ANSWER_SECONDS)


def _start_replicator(config: Config, clock: Clock) -> "Replicator":
    from spantally_collector.fleet.connection import Connection
    from spantally_collector.fleet.replicator import Replicator

    database = Database(config.data_dir, "write")
    database.hand_to_loop()
    return Replicator(database, Connection(config), clock)


@asynccontextmanager
async def replicating(
    config: LiveConfig, local: Ledger, problems: Problems, tasks: Tasks, clock: Clock
) -> AsyncIterator[Replica | None]:
    postgres = config.current.ledger.postgres
    if postgres is None:
        set_membership(local, is_member=False)
        yield None
        return
    from spantally_collector.store.postgres import settings_of

    settings_of(postgres)
    set_membership(local, is_member=True)
    worker = Worker("replica")
    replicator = await worker.run(lambda: _start_replicator(config.current, clock))
    replica = Replica(config, local, problems, worker, replicator)
    try:
        async with tasks.every(COPY_SECONDS, replica.copy):
            yield replica
        await tasks.run_guarded(replica.drain)
    finally:
        worker.stop(replicator.close, CLOSE_SECONDS)
