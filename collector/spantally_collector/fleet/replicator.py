"""All that an instance does for the fleet, a round at a time. It has connections of its own, and belongs to one thread."""

import logging
import time
from typing import Final

from spantally.accounting.arrivals import EXPIRED_DAY
from spantally.accounting.engine import Work
from spantally.problems import ProblemKey
from spantally_collector.config.model import Config
from spantally_collector.config.section import zone_named
from spantally_collector.fleet import alert_claims, amendments, receipts, spend
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.fleet.connection import Connection, LostCommits, is_fault_of_data
from spantally_collector.fleet.erasing import ErasureFollower
from spantally_collector.fleet.shipper import FLEET_RUN_FAILED, Shipper
from spantally_collector.query.periods import around
from spantally_collector.store.budget_totals import BudgetTotals
from spantally_collector.store.database import Database
from spantally_collector.store.fleet_progress import read_progress
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.spend_sums import SESSION, split_name
from spantally_collector.store.unsent_alerts import REMEMBER_SECONDS, sent_digests
from spantally_collector.tasks import Clock

log = logging.getLogger(__name__)

UPKEEP_SECONDS: Final = 10
RETRY_SECONDS: Final = 3600


class Replicator:
    """Its methods raise `postgres.Error`, `sqlite3.Error` or UserError, and can then be called again."""

    def __init__(self, database: Database, fleet: Connection, clock: Clock) -> None:
        self._database, self._fleet, self._clock = database, fleet, clock
        self.totals = FleetTotals()
        self._local = Ledger(database)
        self.shipper = Shipper(self._local, fleet, clock)
        self._erasures = ErasureFollower(database, fleet)
        self._last_failed_revisit = 0
        self._own_zone: str | None = None  # the one that it last gave the fleet's totals
        self._alerts_told_at = 0  # by how many times the connection had been opened

    def close(self) -> None:
        self._fleet.close()
        self._database.close()

    def work(self, config: Config, finish_at: int | None = None) -> bool:
        """One round. True if there is more to do at once. It takes the fleet's lock only when it has something to write.

        A process that is about to end gives the position in its log that it must reach, and leaves the upkeep to others.
        """
        self._fleet.reconfigure(config)
        try:
            return self._work(finish_at)
        except LostCommits:
            return True

    def _work(self, finish_at: int | None) -> bool:
        fleet, dimensions, zone = self._fleet, self._dimensions(), self._fleet.config.budgets.timezone
        with fleet.reading():
            start, ledger = self.shipper.confirmed_position(), fleet.resolver.ledger
            stored_work = fleet.resolver.stored_work(fleet.now, self._last_failed_revisit)
            needs_tracking, is_spend_behind = self._needs_tracking(dimensions, zone), spend.is_behind(ledger)
            is_upkeep_due = self._is_upkeep_due()
            amended = amendments.read_amendments(ledger, read_progress(self._local).amended_up_to)
            self.totals.refresh(ledger, dimensions, zone, (fleet.times_opened, fleet.tables.get("erasures")))
            self._erasures.compare()
        has_more = self.shipper.ship(start) and (finish_at is None or start < finish_at)
        has_more |= self.shipper.conclude_aggregates(is_last=finish_at is not None)
        if stored_work:
            self._resolve_stored()
        if finish_at is not None:
            return has_more or bool(stored_work and stored_work.revisits)
        if amended:
            amendments.follow(self._local, fleet.rules, amended, self._clock())
        if self._alerts_told_at != fleet.times_opened:
            self.note_sent(sent_digests(self._database))
            self._alerts_told_at = fleet.times_opened
        if needs_tracking or is_spend_behind:
            with fleet.turn():
                if needs_tracking:
                    spend.track(fleet.resolver.ledger, dimensions, zone, fleet.now)
                spend.follow_spend(fleet.resolver.ledger)
        if dimensions:
            self._own_zone = zone
        self._erasures.catch_up()
        has_more |= is_upkeep_due and self._upkeep()
        return has_more or bool(stored_work or amended or needs_tracking or is_spend_behind)

    def _needs_tracking(self, dimensions: list[str], zone: str) -> bool:
        """While a change of time zone is rolled out, each instance has its way only once."""
        state = BudgetTotals(self._fleet.resolver.ledger).state()
        if state["zone"] != zone:
            return bool(dimensions) and self._own_zone != zone
        return not state["dimensions"].keys() >= set(dimensions)

    def _dimensions(self) -> list[str]:
        return [name for name in BudgetTotals(self._local).state()["dimensions"] if split_name(name)[0] != SESSION]

    def _resolve_stored(self, work: Work | None = None) -> None:
        """Takes some of the waits that are over, or of the long runs that need another look."""
        fleet = self._fleet
        try:
            with fleet.turn():
                work = work or fleet.resolver.stored_work(fleet.now, self._last_failed_revisit)
                if work:
                    fleet.resolver.resolve(work, fleet.now)
        except Exception as error:
            if work is None or not is_fault_of_data(error):
                raise
            if halves := work.halves():
                for half in halves:
                    self._resolve_stored(half)
                return
            log.exception("Calls in the fleet's ledger could not be resolved.")
            fleet.problems.note(FLEET_RUN_FAILED, detail="stored calls")
            self._last_failed_revisit = max([self._last_failed_revisit, *(revisit.id for revisit in work.revisits)])
            with fleet.turn():
                fleet.resolver.ledger.postpone(work.due, fleet.now + RETRY_SECONDS)

    def _is_upkeep_due(self) -> bool:
        """Nothing is forgotten or expires while an instance has a long way to catch up, since that may bear on it."""
        tables, now = self._fleet.tables, self._fleet.now
        return not 0 <= now - (tables.get("upkeep_done") or 0) < UPKEEP_SECONDS and not receipts.has_laggards(tables, now)

    def _upkeep(self) -> bool:
        fleet = self._fleet
        with fleet.turn():
            if not self._is_upkeep_due():
                return False
            if fleet.resolver.apply_retention(fleet.config, fleet.now):
                return True
            totals = BudgetTotals(fleet.resolver.ledger)
            totals.forget(around(time.time_ns(), "month", zone_named(totals.state()["zone"]))[0], 0)
            alert_claims.forget_claims(fleet.tables, fleet.now - REMEMBER_SECONDS)
            fleet.tables.put("upkeep_done", fleet.now)
        return False

    def claim(self, digest: bytes) -> alert_claims.Claim:
        with self._fleet.turn():
            return alert_claims.claim(self._fleet.tables, digest, self._fleet.token, self._fleet.now)

    def note_sent(self, digests: list[bytes]) -> None:
        if digests:
            with self._fleet.turn():
                alert_claims.note_sent(self._fleet.tables, digests, self._fleet.now)

    def take_problems(self) -> dict[ProblemKey, int]:
        """The instance has met the others itself, and met them first."""
        return {key: count for key, count in self._fleet.problems.drain().items() if key[0] in (EXPIRED_DAY, FLEET_RUN_FAILED)}
