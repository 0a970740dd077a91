"""What a run, a session or a dimension's value has spent so far, from local state."""

import time
from collections.abc import Callable, Iterable
from typing import Protocol

from spantally.accounting.inbox import Inbox
from spantally.cache import Memo
from spantally.model.budget_context import Spent
from spantally.model.call import Call
from spantally.prices import to_nanos
from spantally_collector.config.budgets import Budget
from spantally_collector.config.live import LiveConfig, Swap
from spantally_collector.config.model import Config
from spantally_collector.config.section import zone_named
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.query.periods import around
from spantally_collector.store.budget_totals import ALL_TIME
from spantally_collector.store.disk import Disk
from spantally_collector.store.ledger import Ledger


def limit_of(budget: Budget) -> int:
    """In tokens, or billionths of its currency."""
    return budget.tokens or to_nanos(budget.cost or 0)


def used_of(budget: Budget, spent: Spent) -> int:
    return spent.input + spent.output if budget.tokens else spent.cost.get(budget.currency, 0)


def holds_for(budget: Budget, value: str) -> bool:
    return not budget.values or value in budget.values


class Resolver(Protocol):
    """What resolves records into the ledger."""

    disk: Disk
    ledger: Ledger
    inbox: Inbox

    def hurry(self, seconds: float) -> None: ...

    def visit_now(self, keys: Iterable[bytes]) -> None: ...

    async def catch_up(self, keys: Iterable[bytes]) -> None: ...


class RunningTotals:
    def __init__(self, config: LiveConfig, pipeline: Resolver, fleet: FleetTotals | None) -> None:
        self._config, self._pipeline, self._fleet = config, pipeline, fleet
        self._ledger = pipeline.ledger
        self.spend = self._ledger.spend
        self._wanted: set[str] = set()
        self._caught_up_to = Memo[tuple[str, str], float](lambda _: 0)
        self.on_caught_up: Callable[[], None] = lambda: None
        self._prepare_config(config.current)()
        config.subscribe(self._prepare_config)

    def _prepare_config(self, config: Config) -> Swap:
        zone = zone_named(config.budgets.timezone)

        def swap() -> None:
            self.zone = zone
            self._wanted |= {*config.budgets.track, *(budget.per for budget in config.budgets.limits if budget.per != "run")}
            self._is_behind = True

        return swap

    async def catch_up(self) -> None:
        while self._is_behind:
            with self._ledger.database.transaction():
                self.spend.track(self._wanted, self._config.current.budgets.timezone, time.time_ns())
                if not (is_behind := self.spend.catch_up(self._ledger.after)):
                    self.on_caught_up()
            self._is_behind = is_behind
            await self._pipeline.disk.pause()

    async def ready(self, dimensions: dict[str, str]) -> None:
        """Starts to track them if need be, and brings the totals of their values up to all that is acknowledged."""
        if not self._wanted.issuperset(dimensions):
            self._wanted.update(dimensions)
            self._is_behind = True
        if self._is_behind and not (all(map(self.spend.is_ready, dimensions)) and self.spend.state()["zone"] == str(self.zone)):
            await self.catch_up()
        pipeline = self._pipeline
        for name, value in dimensions.items():
            latest = pipeline.inbox.latest
            await pipeline.catch_up(pipeline.inbox.bearing_on(name, value, self._caught_up_to[name, value]))
            self._caught_up_to[name, value] = latest

    def period(self, unit: str | None) -> str:
        return around(time.time_ns(), unit, self.zone)[0] if unit else ALL_TIME

    def spent(self, dimension: str, unit: str | None, value: str, tenant: str | None = None) -> Spent:
        """In a fleet, the larger of this instance's figure and the snapshot's, since either may be the fresher."""
        period = self.period(unit)
        spent = self.spend.spent(dimension, period, value, tenant)
        if fleet := self._fleet:
            spent.raise_to(fleet.spent(dimension, period, value, tenant))
        return spent

    def calls(self, key: bytes) -> list[Call] | None:
        """None if the run is unknown. A call that it shares with another run is spent in both."""
        parts = self._ledger.parts(key, with_records=False)
        calls = [call for part in parts for call in part.calls]
        for link in (link for part in parts for link in part.links if not link.guests):
            others = (
                call
                for tag, _ in link.partners
                for part in self._ledger.parts(tag[:16], with_records=False)
                for call in part.calls
            )
            calls += [call for call in others if link.anchor in call.views]
        return calls if parts else None
