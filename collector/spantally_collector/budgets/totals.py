"""What a run, a session or a dimension's value has spent so far, from local state."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Final, Protocol

from spantally.accounting.engine import Engine
from spantally.cache import Memo
from spantally.model.budget_context import COMPANY, BudgetContext, Spent, trace_context
from spantally.model.part import Part
from spantally.model.run_summary import totals_of
from spantally_collector.budgets.long_runs import LongRuns
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.config.budgets import Budget
from spantally_collector.config.live import LiveConfig, Swap
from spantally_collector.config.model import Config
from spantally_collector.config.section import zone_named
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.query.periods import around
from spantally_collector.store.budget_totals import FOLLOWER, BudgetTotals
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.spend_sums import ALL_TIME, USUAL_OWNERS, tracked_name

BYTES_AT_ONCE: Final = 200_000


def used_of(budget: Budget, spent: Spent) -> int:
    return spent.input + spent.output if budget.tokens else spent.cost.get(budget.currency, 0)


def holds_for(budget: Budget, value: str) -> bool:
    return not budget.values or value in budget.values


def is_of_others(budget: Budget, binding: Binding) -> bool:
    """A bound token is not told even that such a budget exists."""
    own = binding.value_of(budget.per)
    return bool(binding) and (budget.per == COMPANY or (own is not None and not holds_for(budget, own)))


class Resolver(Protocol):
    """What resolves records into the ledger."""

    database: Database
    disk: Disk
    ledger: Ledger
    engine: Engine

    async def catch_up(self, run_keys: Iterable[bytes]) -> None: ...

    async def finish_revisits(self) -> None: ...


class RunningTotals:
    def __init__(self, config: LiveConfig, resolver: Resolver, fleet: FleetTotals | None) -> None:
        self._config, self._resolver, self._fleet = config, resolver, fleet
        self._ledger = resolver.ledger
        self.stored = BudgetTotals(self._ledger)
        self._long_runs = LongRuns(self._ledger)
        self._wanted: set[str] = set(self.stored.state()["dimensions"])
        self._caught_up_to = Memo[tuple[str, str], float](lambda _: 0)
        # The alerts' share. They are given each stretch of the log in the transaction that adds it to the totals.
        self.on_parts: Callable[[list[Part]], None] = lambda _: None
        self.on_history: Callable[[list[Part]], None] = lambda _: None
        self.on_caught_up: Callable[[], None] = lambda: None
        self.needs_records: Callable[[], bool] = lambda: False
        self._prepare_config(config.current)()
        config.subscribe(self._prepare_config)

    def _prepare_config(self, config: Config) -> Swap:
        zone = zone_named(config.budgets.timezone)
        wanted = {*config.budgets.track, *(budget.per for budget in config.budgets.limits if budget.per != "run")}
        owners = {token.binding.dimensions for token in config.auth.tokens}
        wanted |= {tracked_name(name, dimensions) for name in wanted - {COMPANY} for dimensions in owners}

        def swap() -> None:
            self.zone = zone
            self._wanted |= wanted
            self._has_new_settings = self._is_reading_history = True

        return swap

    async def follow(self, with_history: bool = True) -> None:
        """Brings the totals up to the end of the log."""
        while True:
            await self._resolver.disk.writable.wait()
            self._apply_settings()
            cursor = self._ledger.cursor(FOLLOWER)
            if cursor is not None and cursor < self._ledger.last_part():
                self._follow_from(cursor)
                if not with_history and self._ledger.cursor(FOLLOWER) == self._ledger.last_part():
                    return
            elif not (with_history and self._is_reading_history):
                return
            if with_history and self._is_reading_history:
                self._read_history()
            await asyncio.sleep(0)

    def _apply_settings(self) -> None:
        if self._has_new_settings:
            budgets, ledger = self._config.current.budgets, self._ledger
            with ledger.tables.transaction():
                self.stored.track(self._wanted, budgets.timezone, time.time_ns())
                cursor = ledger.cursor(FOLLOWER)
                is_needed = self._wanted or budgets.limits
                ledger.move_cursor(FOLLOWER, (ledger.last_part() if cursor is None else cursor) if is_needed else None)
            self._has_new_settings = False

    def _follow_from(self, cursor: int) -> None:
        with self._ledger.tables.transaction():
            parts, cursor = self._ledger.parts_after(cursor, BYTES_AT_ONCE, only_with_entries=not self.needs_records())
            self.stored.follow(parts)
            self.on_parts(parts)
            self._ledger.move_cursor(FOLLOWER, cursor)

    def _read_history(self) -> None:
        with self._ledger.tables.transaction():
            parts = self.stored.read_history(self._ledger.cursor(FOLLOWER) or 0)
            if parts is None:
                self.on_caught_up()
            else:
                self.on_history(parts)
        self._is_reading_history = parts is not None

    def is_ready(self, dimension: str) -> bool:
        return self.stored.is_ready(dimension, self._config.current.budgets.timezone)

    async def ready(self, dimensions: dict[str, str], binding: Binding) -> None:
        """Starts to track them if need be, and brings the totals of their values up to all that is acknowledged."""
        names = [tracked_name(name, binding.dimensions) for name in dimensions]
        if not self._wanted.issuperset(names):
            self._wanted.update(names)
            self._has_new_settings = self._is_reading_history = True
        inbox = self._resolver.engine.inbox
        for name, value in dimensions.items():
            latest = inbox.latest
            await self._resolver.catch_up(inbox.bearing_on(name, value, self._caught_up_to[name, value]))
            self._caught_up_to[name, value] = latest
        await self._resolver.finish_revisits()
        await self.follow(with_history=self._is_reading_history and not all(map(self.is_ready, names)))

    def period(self, unit: str | None) -> str:
        return around(time.time_ns(), unit, self.zone)[0] if unit else ALL_TIME

    def spent(self, dimension: str, unit: str | None, value: str, binding: Binding = UNBOUND) -> Spent:
        """In a fleet, the larger of this instance's figure and the snapshot's, since either may be the fresher."""
        period = self.period(unit)
        spent = self.stored.spent(dimension, period, value, binding)
        if fleet := self._fleet:
            spent.raise_to(fleet.spent(dimension, period, value, binding))
        return spent

    async def of_trace(self, key: bytes, span: bytes | None, binding: Binding) -> tuple[Spent, BudgetContext]:
        """A call that it shares with another run is spent in both."""
        workspace = self._resolver.engine.workspace()
        run = workspace.run(key)
        turn = workspace.call_of(run, span) if span else None
        workspace.close()
        if binding.dimensions in ((), USUAL_OWNERS):
            spent = Spent.of_run(workspace.totals(run), binding.value_of("tenant"))
        elif run.is_whole:
            spent = Spent.of_run(
                totals_of(key, [call for call in run.current_calls() if call.is_spend() and binding.holds(call)])
            )
        else:
            spent = await self._long_runs.spent(key, binding)
        own_turn = turn if turn is not None and binding.holds(turn) else None
        return spent, trace_context(spent, own_turn, seen=not binding and not run.is_new())
