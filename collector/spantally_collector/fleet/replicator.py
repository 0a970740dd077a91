"""The replica's work, all of it in one thread with connections of its own."""

import time
from typing import Final

import psycopg

from spantally.problems import Problems
from spantally_collector.config.ledger import Postgres
from spantally_collector.config.model import Config
from spantally_collector.config.section import zone_named
from spantally_collector.errors import UserError
from spantally_collector.fleet import conflicts, maintenance, rows
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.fleet.connection import Connection, connect, describe
from spantally_collector.fleet.queries import FleetSource
from spantally_collector.maintenance.erase import erase, scrub_run
from spantally_collector.store.budget_totals import SESSION
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.retention import horizon_of

RUNS_AT_ONCE: Final = 300
SNAPSHOT_SECONDS: Final = 5
UPKEEP_SECONDS: Final = 60


class Copier:
    def __init__(self, config: Config, postgres: Postgres, instance: str, totals: FleetTotals) -> None:
        self._postgres, self._instance, self._totals = postgres, instance, totals
        self._database = Database(config.data_dir, "write", config.ledger.fsync)
        self._connection: Connection | None = None
        self._config, self._rules = config, config.rules(Problems())
        self._next_snapshot = self._next_upkeep = 0.0

    def close(self) -> None:
        self._database.close()
        if self._connection:
            self._connection.close()

    def step(self, config: Config) -> int:
        """Copies the oldest changes, and returns the id of the last, or 0. Raises ConnectionError."""
        if config is not self._config:
            self._config, self._rules = config, config.rules(Problems())
        try:
            if self._connection is None or self._connection.closed:
                self._connection = connect(self._postgres)
            last = self._copy(self._connection)
            self._look_after(self._connection)
        except (psycopg.Error, UserError) as error:
            raise ConnectionError(describe(error)) from None
        return last

    def _copy(self, connection: Connection) -> int:
        database, ledger = self._database, Ledger(self._database)
        with database.transaction("DEFERRED"):
            changes = database.execute(
                "SELECT changes.id, key FROM changes LEFT JOIN runs ON runs.id = run ORDER BY 1 LIMIT ?", (RUNS_AT_ONCE,)
            ).fetchall()
            runs = [conflicts.whole(ledger.parts(key)) for key in {key for _, key in changes if key}]
        if not runs:
            return int(changes[-1][0]) if changes else 0
        with connection.transaction():
            erased = maintenance.erased_in(connection)
            rows.lock(connection, keys := [run.key for run in runs])
            known = rows.load(connection, keys)
            # A run with no views matters only as the missing ancestors of calls that another instance has.
            wanted = [run for run in runs if run.seen or run.key in known]
            for run in wanted if erased.digests else ():
                scrub_run(run, erased)
            rows.store(
                connection, [conflicts.merged(run, self._instance, known.get(run.key), self._rules, ledger) for run in wanted]
            )
        return int(changes[-1][0])

    def _look_after(self, connection: Connection) -> None:
        now, config, database = time.monotonic(), self._config, self._database
        if now >= self._next_snapshot:
            tracked = [name for name in Ledger(database).spend.state()["dimensions"] if name != SESSION]
            self._totals.refresh(FleetSource(connection), tracked, zone_named(config.budgets.timezone))
            digests = [digest for (digest,) in connection.execute("SELECT digest FROM erased")]
            if len(digests) != (database.get("erased_with_fleet") or 0):
                erase(database, digests)
                database.put("erased_with_fleet", len(digests))
            self._next_snapshot = time.monotonic() + SNAPSHOT_SECONDS
        if now >= self._next_upkeep:
            retention = config.ledger.retention
            maintenance.forget(connection, config.runs.remember, horizon_of(time.time(), retention) if retention else 0)
            self._next_upkeep = now + UPKEEP_SECONDS
