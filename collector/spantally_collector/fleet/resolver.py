"""The accounting on the fleet's ledger. Each method works inside its caller's transaction, and whoever writes takes a share.

It remembers what it has read and saved, so it must be dropped after a rollback.
"""

from collections.abc import Iterable
from typing import Final

from spantally.accounting.arrivals import Limits
from spantally.accounting.engine import Engine, Work
from spantally.accounting.inbox import stamp
from spantally.model.call import UNDECIDED, Call
from spantally.model.part import MIGRATION, RECEIVED, REPRICE
from spantally.model.record import Record
from spantally.problems import Problems
from spantally.settings import Rules
from spantally_collector.config.model import Config
from spantally_collector.fleet.amendments import adopt, counterpart
from spantally_collector.fleet.shipments import Shipment
from spantally_collector.store import retention
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.tables import Tables
from spantally_collector.store.tombstones import Erasures

DUE_ENTRIES: Final = 2000
REVISITS_PER_STEP: Final = 4
# Calls that lie past the retention keep coming for this long when instances catch up.
QUIET_SECONDS: Final = 5


class FleetResolver:
    def __init__(self, tables: Tables, rules: Rules, problems: Problems, limits: Limits) -> None:
        self.ledger = Ledger(tables)
        self._erasures = Erasures(tables)
        self._engine = Engine(rules, problems, self.ledger)
        self._engine.has_counters, self._engine.limits = False, limits

    def add(self, shipment: Shipment, now: float) -> None:
        engine, inbox = self._engine, self._engine.inbox
        precedents, known_up_to = self._precedents(shipment), self.ledger.last_part()
        if MIGRATION in shipment.records:
            shipment.records[MIGRATION] = self._without_known_calls(shipment.records[MIGRATION], precedents)
        for reason, records in shipment.records.items():
            stamp(self._erasures.scrub(records), now)
            engine.add(records)
            while inbox.size:
                work = Work(inbox.batch(iter(inbox.runs), engine.limits.step_records))
                work.precedents = precedents
                self._step(work, reason, now)
        if shipment.migrated_rows:
            # An older spantally may have repriced them, and stopped before it told PostgreSQL.
            engine.reason = REPRICE
            adopt(engine, shipment.migrated_rows, now, lambda part: part.reason == MIGRATION and part.id <= known_up_to)

    def _without_known_calls(self, records: list[Record], precedents: dict[bytes, Call]) -> list[Record]:
        """Where only one of two migrated ledgers had to restate a call, its views are not in the same runs in both."""
        workspace, known = self._engine.workspace(), set[bytes]()
        rows = list(dict.fromkeys(precedents.values()))
        workspace.open([row.run for row in rows])
        for row in rows:
            call = counterpart(workspace, row)
            if call is not None and set(row.views) <= set(call.views):
                known.update(run + view for run in row.view_runs or [row.run] for view in row.views)
        workspace.close()
        return [record for record in records if record.run + record.id not in known]

    def conclude(self, shipment: Shipment, aggregates: list[Call], now: float) -> None:
        """An instance has waited for these aggregates' calls, so the fleet need not wait as long again."""
        workspace = self._engine.workspace()
        workspace.open([call.run for call in aggregates])
        rows = [counterpart(workspace, call) for call in aggregates]
        workspace.close()
        if undecided := sorted({row.part for row in rows if row is not None and row.kind == UNDECIDED}):
            work = Work(due=undecided, is_final=True)
            work.precedents = self._precedents(shipment)
            self._step(work, RECEIVED, now)

    def _precedents(self, shipment: Shipment) -> dict[bytes, Call]:
        self.scrub(shipment.precedents.values())
        self.ledger.save_revisions(shipment.revisions)
        return shipment.precedents

    def scrub(self, rows: Iterable[Call]) -> None:
        """The instance that they come from may not have heard of an erasure yet."""
        self._erasures.refresh()
        for call in rows if self.ledger.tables.get("erased") else ():
            call.labels, call.overrides = self._erasures.labels(call.labels), self._erasures.labels(call.overrides)

    def stored_work(self, now: float, after_revisit: int) -> Work | None:
        """An aggregate is not decided while it may be about to get new labels."""
        if revisits := self.ledger.revisits(after_revisit, REVISITS_PER_STEP):
            return Work(revisits=revisits)
        due = self.ledger.due(now, DUE_ENTRIES)
        return Work(due=due) if due else None

    def resolve(self, work: Work, now: float) -> None:
        self._step(work, RECEIVED, now)

    def _step(self, work: Work, reason: str, now: float) -> None:
        self._engine.reason = reason
        self._engine.step(work, now)

    def apply_retention(self, config: Config, now: float) -> bool:
        """True if there is more to do."""
        has_more = retention.forget(self.ledger, now - config.runs.remember, config.runs.remember_bytes)
        if kept_for := config.ledger.retention:
            quiet_since = now - 3 * config.runs.grace - QUIET_SECONDS
            has_more |= retention.expire(self.ledger, retention.horizon_of(now, kept_for), quiet_since)
        return has_more
