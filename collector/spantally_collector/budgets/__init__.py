"""Running totals for policy engines, and the budgets in the config."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial

from prometheus_client import CollectorRegistry

from spantally.problems import Problems
from spantally_collector.budgets.alerts import Alerts
from spantally_collector.budgets.api import BudgetApi
from spantally_collector.budgets.look_ahead import LookAhead
from spantally_collector.budgets.totals import Resolver, RunningTotals
from spantally_collector.budgets.webhook import Webhook
from spantally_collector.config.live import LiveConfig
from spantally_collector.fleet.replica import Replica
from spantally_collector.net.routes import Route
from spantally_collector.tasks import Clock, Tasks

FOLLOW_SECONDS = 0.5
SEND_SECONDS = 1
FORGET_SECONDS = 3600


@asynccontextmanager
async def running(
    config: LiveConfig,
    resolver: Resolver,
    replica: Replica | None,
    problems: Problems,
    tasks: Tasks,
    registry: CollectorRegistry,
    clock: Clock,
) -> AsyncIterator[list[Route]]:
    """Gives the routes of the budget API."""
    fleet = replica.totals if replica else None
    totals = RunningTotals(config, resolver, fleet)
    ahead = LookAhead(config, resolver, replica, problems)
    alerts = Alerts(config, resolver, totals, ahead.forecasts, clock)
    api = BudgetApi(config, resolver, totals, ahead.forecasts, fleet)
    webhook = Webhook(config, resolver.database, resolver.disk, problems, replica)
    registry.register(alerts)
    await tasks.run_guarded(partial(totals.follow, with_history=False))  # a full disk must not stop the start
    async with (
        tasks.every(FOLLOW_SECONDS, totals.follow),
        tasks.every(SEND_SECONDS, alerts.watch_closing_runs),
        tasks.every(SEND_SECONDS, partial(alerts.watch_fleet, fleet)) if fleet else nullcontext(),
        tasks.every(SEND_SECONDS, webhook.send_all),
        tasks.every(SEND_SECONDS, ahead.keep_turn),
        tasks.every(SEND_SECONDS, ahead.look_if_due),
        tasks.every(FORGET_SECONDS, alerts.forget),
    ):
        yield [Route("/api/v1/budget", api.context, parameters=None), Route("/api/v1/budgets", alerts.listing)]
