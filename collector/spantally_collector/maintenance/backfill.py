"""Adds recorded telemetry to the ledger. Its calls are history, and reach no counter."""

import time

from spantally.accounting.engine import Engine, Outcome
from spantally.extract.requests import RequestReader
from spantally.model.keys import hash_of
from spantally.model.part import IMPORT
from spantally.model.record import Labels, Origin, Record
from spantally.otlp.signals import kind_of
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.maintenance.steps import Steps
from spantally_collector.store import retention
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.problem_log import store_problems


class Backfill:
    def __init__(self, config: Config, database: Database, labels: Labels) -> None:
        """`labels` are for the calls whose telemetry lacks them."""
        self._config, self._database, self._labels = config, database, labels
        self._problems = Problems()
        self._reader = RequestReader(config.reading, self._problems)
        self._ledger = Ledger(database)
        self._engine = Engine(config.rules(self._problems), self._problems, self._ledger)
        self._engine.reason = IMPORT
        self._steps = Steps(self._engine, self._ledger, self._note_step)
        self.records = self.rejected = self.new_calls = 0
        self.why_rejected = ""

    def add(self, body: bytes) -> None:
        """Raises MalformedRequest."""
        signal, is_json = kind_of(body)
        batch = self._reader.read(signal, body, is_json, time.time())
        self.records += len(batch.records)
        self.rejected += batch.rejected
        self.why_rejected = self.why_rejected or batch.message
        if self._labels:
            self._label(batch.records)
        self._steps.add(batch.records)

    def _label(self, records: list[Record]) -> None:
        """Other labels are other settings, under which a record that is stored already stays as it is."""
        labelled: dict[Origin, Origin] = {}
        for record in records:
            if (origin := record.origin) not in labelled:
                reading = origin.reading ^ hash_of(ascii(sorted(self._labels.items())))
                labelled[origin] = Origin(origin.process, self._labels | origin.labels, origin.host, reading)
            record.origin = labelled[origin]

    def has_run(self, key: bytes) -> bool:
        workspace = self._engine.workspace()
        return not workspace.run(key).is_new()

    def finish(self) -> None:
        self._steps.finish()
        with self._database.transaction():
            retention.note_import(self._ledger, None)
            store_problems(self._database, self._problems, time.time())

    def _note_step(self, outcome: Outcome, now: float) -> None:
        runs = self._config.runs
        retention.note_import(self._ledger, now)
        retention.forget(self._ledger, now - runs.remember, runs.remember_bytes)
        store_problems(self._database, self._problems, now)
        self._problems.drain()
        self.new_calls += sum(call.sign for part in outcome.changes.new_parts for call in part.entries if call.is_spend())
