"""Adds recorded telemetry to the ledger. Its calls are history, and reach no counter."""

import time
from typing import Final

from msgspec.structs import replace

from spantally.accounting.engine import Books
from spantally.accounting.inbox import Inbox
from spantally.extract.requests import RequestReader
from spantally.model.record import Labels
from spantally.otlp.signals import kind_of
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.problem_log import store_problems
from spantally_collector.store.tombstones import Erasures

# A run is visited once this many records have come after its first, by when most runs are whole.
WINDOW: Final = 30_000
RECORDS_PER_VISIT: Final = 4000


class Backfill:
    def __init__(self, config: Config, database: Database, labels: Labels) -> None:
        """`labels` are for the calls whose telemetry lacks them."""
        self._config, self._database, self._labels = config, database, labels
        self._problems, self._inbox, self._erasures = Problems(), Inbox(), Erasures(database)
        self._reader = RequestReader(config.reading, self._problems)
        self._ledger = Ledger(database)
        self._books = Books(config.rules(self._problems), self._problems, self._ledger)
        self.records = self.rejected = self.new_calls = 0
        self.why_rejected = ""

    def add(self, body: bytes) -> None:
        """Raises MalformedRequest."""
        signal, is_json = kind_of(body)
        batch = self._reader.read(signal, body, is_json, time.time())
        if self._labels:
            for record in batch.records:
                record.origin = replace(record.origin, labels=self._labels | record.origin.labels)
        self.records += len(batch.records)
        self.rejected += batch.rejected
        self.why_rejected = self.why_rejected or batch.message
        self._inbox.add(self._erasures.scrub(batch.records))
        while self._inbox.size > WINDOW:
            self._visit()

    def has_run(self, key: bytes) -> bool:
        return bool(self._ledger.parts(key, with_records=False))

    def finish(self) -> None:
        while self._inbox.size:
            self._visit()

    def _visit(self) -> None:
        batch, now, runs = self._inbox.peek(self._inbox.runs, RECORDS_PER_VISIT), time.time(), self._config.runs
        with self._database.transaction():
            # Final, or the service would find waiting calls and settle them into its counters.
            for change in self._books.visit(batch, now, final=True):
                self.new_calls += len(change.run.calls) - len(change.before)
            self._ledger.forget(now - runs.remember, runs.remember_bytes)
            store_problems(self._database, self._problems, now)
        self._problems.drain()
        self._inbox.remove(batch)
