"""Watches the budgets in the config: notes each threshold that is crossed, and shows how much of each is used."""

import time
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, Final

from aiohttp import web
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from spantally.accounting.series_labels import OTHER
from spantally.compact_json import to_json
from spantally.model.budget_context import COMPANY, EVERYONE, Spent
from spantally.model.call import UNKNOWN, Call
from spantally.model.money import NANOS
from spantally.model.part import RECEIVED, Part
from spantally.model.record import UNTRACED
from spantally_collector.budgets.forecasts import Forecasts
from spantally_collector.budgets.messages import amount_of, forecast_fields, threshold_message
from spantally_collector.budgets.totals import Resolver, RunningTotals, holds_for, is_of_others, used_of
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.config.budgets import Budget
from spantally_collector.config.live import LiveConfig
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.net.auth import BINDING
from spantally_collector.query.periods import around
from spantally_collector.store.spend_sums import value_of
from spantally_collector.store.unlabelled import Unlabelled
from spantally_collector.store.unsent_alerts import REMEMBER_SECONDS, add_alert, digest_of, forget_alerts
from spantally_collector.tasks import Clock

MAX_LISTED: Final = 10
MAX_SWEPT: Final = 100
FLEET_NEWS_AT_ONCE: Final = 200


class Alerts:
    def __init__(
        self, config: LiveConfig, resolver: Resolver, totals: RunningTotals, forecasts: Callable[[], Forecasts], clock: Clock
    ) -> None:
        self._forecasts = forecasts
        self._config, self._resolver, self._totals, self._clock = config, resolver, totals, clock
        self._database = resolver.database
        self._unlabelled = Unlabelled(resolver.database)
        totals.on_parts, totals.on_history, totals.on_caught_up = self._check, self._note_unlabelled, self._sweep
        totals.needs_records = self._unlabelled.has_any

    def _sweep(self) -> None:
        """A new or lowered budget may be past a threshold already."""
        for budget in self._config.current.budgets.limits:
            for value, _ in self._highest(budget, UNBOUND, MAX_SWEPT, []):
                self._note(budget, value, self._sure_spent(budget, value))

    def _check(self, parts: list[Part]) -> None:
        self._note_unlabelled(parts)
        self._check_unknown([part.run for part in parts if any(record.is_root() for record in part.records)])
        live = [part for part in parts if part.entries and part.reason == RECEIVED]
        for budget in self._config.current.budgets.limits:
            if budget.per == "run":
                workspace = self._resolver.engine.workspace()
                for run in workspace.open([part.run for part in live]):
                    self._note(budget, run.key.hex(), Spent.of_run(workspace.totals(run)))
                workspace.close()
            elif self._totals.is_ready(budget.per):
                for value in {value_of(call, budget.per) for part in (parts if budget.period else live) for call in part.entries}:
                    self._note(budget, value, self._sure_spent(budget, value))

    def _note_unlabelled(self, parts: list[Part]) -> None:
        dimensions = {budget.per for budget in self._config.current.budgets.limits if budget.period} - {COMPANY}
        engine, lacking = self._resolver.engine, dict[bytes, list[tuple[str, Call]]]()
        since = self._clock() - self._config.current.runs.max_wait
        for part in parts:
            for call in part.entries if part.reason == RECEIVED and part.written > since else ():
                for name in dimensions:
                    if call.is_spend() and call.dimension(name) == UNKNOWN:
                        lacking.setdefault(part.run, []).append((name, call))
        workspace = engine.workspace()
        for run in workspace.open(lacking):
            is_untraced = any(record.flags & UNTRACED for record in run.records.values())
            # If its root has come, the entries that the root has changed lie further on in the log.
            root = run.ancestry.find(run.summary.root)
            if not is_untraced and (root is None or root.part > parts[-1].id):
                self._unlabelled.add(run.key, max(engine.timer.run_closes_at(run.summary), self._clock() + 1), lacking[run.key])
        workspace.close()

    def _check_unknown(self, ended: list[bytes]) -> None:
        freed = self._unlabelled.drop(ended, self._clock())
        for budget in self._config.current.budgets.limits:
            if budget.per in freed and self._totals.is_ready(budget.per):
                self._note(budget, UNKNOWN, self._sure_spent(budget, UNKNOWN))

    async def watch_closing_runs(self) -> None:
        """What is still unknown when its run closes will stay so."""
        if self._unlabelled.has_any():
            await self._totals.follow(with_history=False)
            with self._database.transaction():
                self._check_unknown([])

    async def watch_fleet(self, fleet: FleetTotals) -> None:
        """Other instances' calls may take a total past a threshold."""
        while news := fleet.take_news(FLEET_NEWS_AT_ONCE):
            if budgets := [budget for budget in self._config.current.budgets.limits if budget.period]:
                with self._database.transaction():
                    for budget, (dimension, value) in product(budgets, news):
                        if budget.per == dimension:
                            self._note(budget, value, self._sure_spent(budget, value))
            await self._resolver.disk.pause()

    def _sure_spent(self, budget: Budget, value: str, binding: Binding = UNBOUND) -> Spent:
        if value != UNKNOWN or budget.period is None or binding:
            return self._totals.spent(budget.per, budget.period, value, binding)
        name, period = around(time.time_ns(), budget.period, self._totals.zone)
        spent = self._totals.stored.spent(budget.per, name, value)  # other instances' open runs are not known here
        self._unlabelled.take_from(spent, budget.per, period)
        return spent

    def _note(self, budget: Budget, value: str, spent: Spent) -> None:
        """Of several thresholds that are crossed at once, only the highest is sent."""
        used, limit = used_of(budget, spent), budget.limit
        crossed = sorted((share for share in budget.thresholds if used >= share * limit), reverse=True)
        if not crossed or not holds_for(budget, value) or (value == UNKNOWN and budget.period is None):
            return
        period, is_sent = self._totals.period(budget.period), self._config.current.budgets.sends("threshold")
        for share in crossed:
            digest = digest_of(budget.name, limit, period, value, float(share))
            message = to_json(threshold_message(budget, period, value, used, share)) if is_sent and share is crossed[0] else None
            if add_alert(self._database, digest, budget.name, time.time(), message) and share == 1:
                counts = self._database.get("budgets_exceeded") or {}
                self._database.put("budgets_exceeded", counts | {budget.name: counts.get(budget.name, 0) + 1})

    def _highest(self, budget: Budget, binding: Binding, most: int, always: list[str]) -> list[tuple[str, int]]:
        if budget.period is None:
            return []
        currency, period = None if budget.tokens else budget.currency, self._totals.period(budget.period)
        values = budget.values or [*always, *self._totals.stored.highest(budget.per, period, currency, binding, most)]
        used = {value: used_of(budget, self._sure_spent(budget, value, binding)) for value in values}
        return sorted(used.items(), key=lambda entry: -entry[1])

    async def listing(self, request: web.Request) -> web.Response:
        binding, exceeded = request[BINDING], self._database.get("budgets_exceeded") or {}
        budgets: list[dict[str, Any]] = []
        for budget in self._config.current.budgets.limits:
            period, forecasts = self._totals.period(budget.period), self._forecasts()
            highest = [
                {"value": value, "spent": amount_of(budget, used)}
                | forecast_fields(budget, forecasts.end_of(budget, period, value, used, binding))
                for value, used in self._highest(budget, binding, MAX_LISTED, [])[:MAX_LISTED]
                if used or not binding
            ]
            may_be_of_others = bool(binding and budget.values) and budget.per not in binding.dimensions and not highest
            if not is_of_others(budget, binding) and not may_be_of_others:
                budgets.append(
                    {
                        "name": budget.name,
                        "per": budget.per,
                        "period": period or None,
                        "limit": amount_of(budget, budget.limit),
                        "unit": budget.unit,
                        "times_exceeded": None if binding else exceeded.get(budget.name, 0),
                        "highest": highest,
                    }
                )
        return web.json_response(budgets)

    def collect(self) -> Iterator[Metric]:
        config, counts = self._config.current, self._database.get("budgets_exceeded") or {}
        limits = GaugeMetricFamily("spantally_budget_limit", "A budget's limit.", labels=["budget", "unit"])
        meaning = "Spend in this period, for each listed value; `other` is the highest of the rest."
        spent = GaugeMetricFamily("spantally_budget_spent", meaning, labels=["budget", "unit", "value"])
        meaning = "Where a listed value's spend is expected to be at the end of this week or month, and the ends of the range."
        ahead = GaugeMetricFamily("spantally_budget_forecast", meaning, labels=["budget", "unit", "value", "estimate"])
        meaning = "Runs, sessions or values and periods that reached a budget's limit."
        exceeded = CounterMetricFamily("spantally_budget_exceeded", meaning, labels=["budget"])
        for budget in config.budgets.limits:
            unit, scale = ("tokens", 1) if budget.tokens else (budget.currency, NANOS)
            limits.add_metric([budget.name, unit], budget.limit / scale)
            exceeded.add_metric([budget.name], counts.get(budget.name, 0))
            listed = [EVERYONE] if budget.per == COMPANY else budget.values or config.metrics.allow.get(budget.per, [])
            shown: dict[str, int] = {}
            for value, used in self._highest(budget, UNBOUND, len(listed) + 1, listed):
                shown.setdefault(value if value in listed else OTHER, used)
            for value, used in shown.items():
                spent.add_metric([budget.name, unit, value], used / scale)
                if value in listed and (end := self._forecasts().end_of(budget, self._totals.period(budget.period), value, used)):
                    for estimate, amount in end._asdict().items():
                        ahead.add_metric([budget.name, unit, value, estimate], amount / scale)
        yield from (limits, spent, ahead, exceeded) if config.budgets.limits else ()

    async def forget(self) -> None:
        with self._database.transaction():
            forget_alerts(self._database, time.time() - REMEMBER_SECONDS)
            self._totals.stored.forget(self._totals.period("month"), self._database.get("calls_kept_since") or 0)
