"""GET /api/v1/budget: flat integers and booleans, so that the reply can be a Cedar context as it is."""

import asyncio
import re
import sqlite3
from collections.abc import Callable
from typing import Final

from aiohttp import web

from spantally.model.budget_context import COMPANY, EVERYONE, BudgetContext, Spent, micros
from spantally_collector.analysis.projection import Range
from spantally_collector.budgets.forecasts import FIELDS, Forecasts, has_forecast
from spantally_collector.budgets.totals import Resolver, RunningTotals, holds_for, is_of_others, used_of
from spantally_collector.config.binding import Binding
from spantally_collector.config.budgets import Budget
from spantally_collector.config.live import LiveConfig
from spantally_collector.config.section import suggest
from spantally_collector.fleet.budget_snapshot import FleetTotals
from spantally_collector.net.auth import BINDING
from spantally_collector.net.routes import failure
from spantally_collector.store.spend_sums import PERIODS, SESSION, USUAL_OWNERS, tracked_name

MAX_WAIT_SECONDS: Final = 5
ID_DIGITS: Final = {"trace_id": 32, "span_id": 16}


class BudgetApi:
    def __init__(
        self,
        config: LiveConfig,
        resolver: Resolver,
        totals: RunningTotals,
        forecasts: Callable[[], Forecasts],
        fleet: FleetTotals | None,
    ) -> None:
        self._forecasts = forecasts
        self._config, self._resolver, self._totals, self._fleet = config, resolver, totals, fleet

    async def context(self, request: web.Request) -> web.Response:
        asked = {name: value.encode(errors="replace").decode() for name, value in request.query.items()}
        if len(asked) < len(request.query):
            return failure(400, "Give each parameter once.")
        if mistake := self._mistake(asked):
            return failure(400, mistake)
        ids = {name: bytes.fromhex(asked.pop(name)) for name in ID_DIGITS if name in asked}
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                if asked:
                    await self._totals.ready(asked, request[BINDING])
                if self._company_periods(request[BINDING]) and not self._totals.is_ready(COMPANY):
                    await self._totals.follow()
            if trace := ids.get("trace_id"):
                await self._resolver.catch_up([trace])
            return web.json_response(await self._answer(ids, asked, request[BINDING]))
        except TimeoutError:
            return failure(503, "The totals of this dimension are still being read from the ledger. List it under budgets.track.")
        except sqlite3.Error as error:
            return failure(503, f"The totals are behind, because the ledger cannot be written: {error}.")

    def _company_periods(self, binding: Binding) -> set[str | None]:
        """A bound token sees nothing of the whole company's budgets."""
        return {budget.period for budget in self._config.current.budgets.limits if budget.per == COMPANY and not binding}

    def _mistake(self, asked: dict[str, str]) -> str | None:
        valid = [*ID_DIGITS, *self._config.current.dimensions]
        for name, value in asked.items():
            if name not in valid:
                return f"`{name}` is not an id or a dimension. {suggest(name, valid)}"
            if name in ID_DIGITS and not re.fullmatch(f"[0-9a-fA-F]{{{ID_DIGITS[name]}}}", value):
                return f"{name} must be {ID_DIGITS[name]} hex digits."
        if not asked or ("span_id" in asked and "trace_id" not in asked):
            return "Give trace_id (with span_id for one turn), session, or a dimension such as tenant=acme."
        return None

    async def _answer(self, ids: dict[str, bytes], values: dict[str, str], binding: Binding) -> BudgetContext:
        context: BudgetContext = {}
        scopes: dict[tuple[str, str | None], tuple[str, Spent]] = {}
        if trace := ids.get("trace_id"):
            spent, context = await self._totals.of_trace(trace, ids.get("span_id"), binding)
            scopes["run", None] = trace.hex(), spent
        for name, value in values.items():
            for unit in (None,) if name == SESSION else PERIODS:
                spent, prefix = self._totals.spent(name, unit, value, binding), f"{name}_{unit}" if unit else name
                context |= {f"{prefix}_seen": spent.calls > 0, **spent.context(prefix)}
                scopes[name, unit] = value, spent
        for unit in self._company_periods(binding):
            scopes[COMPANY, unit] = EVERYONE, self._totals.spent(COMPANY, unit, EVERYONE)
        if values and (fleet := self._fleet):
            context["fleet_age_seconds"] = fleet.age(tracked_name(name, binding.dimensions) for name in values if name != SESSION)

        for budget in self._config.current.budgets.limits:
            if (budget.per, budget.period) in scopes and not is_of_others(budget, binding):
                value, spent = scopes[budget.per, budget.period]
                is_limit_shown = self._may_see_limit(budget, value, spent, binding)
                if is_limit_shown or binding.dimensions == USUAL_OWNERS:  # a budget's name may be that of another's tenant
                    end = self._forecasts().end_of(
                        budget, self._totals.period(budget.period), value, used_of(budget, spent), binding
                    )
                    context |= _budget_keys(budget, value, spent, end, is_limit_shown)
        return context

    def _may_see_limit(self, budget: Budget, value: str, spent: Spent, binding: Binding) -> bool:
        """A budget for certain users or agents may be someone else's, until the token's own calls show otherwise."""
        if not binding or not budget.values:
            return True
        if budget.per in binding.dimensions:
            return value == binding.value_of(budget.per)
        if budget.period != "month":
            spent = self._totals.spent(budget.per, "month", value, binding)
        return holds_for(budget, value) and spent.calls > 0


def _budget_keys(budget: Budget, value: str, spent: Spent, end: Range | None, is_limit_shown: bool) -> BudgetContext:
    """The keys are there even if it does not hold for this value, since Cedar skips a policy that reads a missing one."""
    holds, limit, used = is_limit_shown and holds_for(budget, value), budget.limit, used_of(budget, spent)
    unit, shown = ("tokens", int) if budget.tokens else (f"{budget.currency.lower()}_micros", micros)
    ends = zip(FIELDS, end or Range(used, used, used), strict=True) if has_forecast(budget) else ()
    return {
        f"budget_{budget.name}_applies": holds,
        f"budget_{budget.name}_limit_{unit}": shown(limit) if is_limit_shown else 0,
        f"budget_{budget.name}_spent_{unit}": shown(used),
        f"budget_{budget.name}_exceeded": holds and used >= limit,
        **{f"budget_{budget.name}_{name}_{unit}": shown(amount) for name, amount in ends},
    }
