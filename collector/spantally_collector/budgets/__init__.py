"""Running totals for policy engines, and the budgets in the config."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from aiohttp import web

from spantally_collector.budgets.alerts import Alerts
from spantally_collector.budgets.api import BudgetApi
from spantally_collector.budgets.totals import RunningTotals
from spantally_collector.budgets.webhook import Webhook

if TYPE_CHECKING:
    from spantally_collector.server.service import Service

CATCH_UP_SECONDS = 0.5
SEND_SECONDS = 1
FORGET_SECONDS = 3600


@asynccontextmanager
async def running(service: "Service") -> AsyncIterator[None]:
    totals = RunningTotals(service)
    alerts, api = Alerts(service, totals), BudgetApi(service, totals)
    service.routes += [web.get("/api/v1/budget", api.context), web.get("/api/v1/budgets", alerts.listing)]
    async with (
        service.every(CATCH_UP_SECONDS, totals.catch_up),
        service.every(SEND_SECONDS, Webhook(service).send_all),
        service.every(FORGET_SECONDS, alerts.forget),
    ):
        yield
