"""Resolves records from files, a step at a time, beside the service."""

import time
from collections.abc import Callable
from typing import Final

from spantally.accounting.engine import Engine, Outcome, Work
from spantally.model.record import IMPORTED, Record
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.tombstones import Erasures

# A run is resolved once this many records have come after its first, by when most runs are whole.
WINDOW: Final = 30_000
STEP_RECORDS: Final = 4000
STEP_REVISITS: Final = 4


class Steps:
    def __init__(self, engine: Engine, ledger: Ledger, on_step: Callable[[Outcome, float], None], saves: bool = True) -> None:
        """`on_step` is called inside each step's transaction, with its time."""
        self._engine, self._ledger, self._on_step, self._saves = engine, ledger, on_step, saves
        self._erasures = Erasures(ledger.tables)

    def add(self, records: list[Record]) -> None:
        for record in records:
            record.flags |= IMPORTED
        self._engine.add(self._erasures.scrub(records))
        while self._engine.inbox.size > WINDOW:
            self._step()

    def finish(self) -> None:
        while self._engine.inbox.size or (self._saves and self._ledger.revisits(0, 1)):
            self._step()

    def _step(self) -> None:
        engine, now = self._engine, time.time()
        with self._ledger.tables.transaction("IMMEDIATE" if self._saves else "DEFERRED"):
            if self._erasures.refresh():
                engine.inbox.rewrite(self._erasures.scrub)
            revisits = self._ledger.revisits(0, STEP_REVISITS) if self._saves else []
            outcome = engine.resolve(Work(engine.inbox.batch(iter(engine.inbox.runs), STEP_RECORDS), revisits=revisits), now)
            if self._saves:
                engine.save(outcome, now)
            self._on_step(outcome, now)
        engine.confirm(outcome)
