"""The routes whose answers come from a report's process."""

import asyncio
from typing import Final

from aiohttp import web
from aiohttp.typedefs import Handler

from spantally_collector.config.live import LiveConfig
from spantally_collector.config.section import zone_named
from spantally_collector.errors import UserError
from spantally_collector.net.auth import BINDING
from spantally_collector.net.routes import Route, failure
from spantally_collector.query.periods import now
from spantally_collector.tasks import Work
from spantally_collector.web import ranges
from spantally_collector.web.report_messages import Question
from spantally_collector.web.report_pool import ReportFailed, ReportPool

SELECTION: Final = ("where", "month", "since", "until", "tz")
USUAL_RANGE: Final = "7d"


async def _period(request: web.Request) -> web.Response:
    """It needs no ledger, and so no process."""
    try:
        zone = zone_named(request.query.get("tz") or "UTC")
        return web.json_response(ranges.described(request.query.get("range") or USUAL_RANGE, zone, now()))
    except UserError as error:
        return failure(400, str(error))


def report_routes(config: LiveConfig, pool: ReportPool, addresses: dict[str, str], catch_up: Work) -> list[Route]:
    def handler(kind: str) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            parameters = {name: request.query.getall(name) for name in request.query}
            parameters |= {name: [value] for name, value in request.match_info.items()}
            if kind == "about":
                parameters = {name: [address] for name, address in addresses.items()}
            return await respond(Question(kind, parameters, request[BINDING]))

        return handle

    async def respond(question: Question) -> web.Response:
        seconds = config.current.limits.report_timeout
        await catch_up()
        try:
            async with asyncio.timeout(seconds):
                answer = await pool.ask(question)
        except TimeoutError:
            advice = "Ask for a shorter period, or use the command line, which has no limit."
            return failure(504, f"The report was not done within limits.report_timeout, {seconds:g}s. {advice}")
        except ReportFailed:
            if pool.is_closed:
                return failure(503, "The service is stopping.")
            return failure(500, "The report ran out of memory, or met a fault that the service's log shows.")
        return web.Response(status=answer.status, body=answer.body, headers=answer.headers)

    return [
        Route("/api/v1/period", _period, parameters=("range", "tz"), hides_cost=True),
        Route("/api/v1/about", handler("about"), hides_cost=True),
        Route(
            "/api/v1/report",
            handler("report"),
            parameters=("by", *SELECTION, "top", "currency", "format", "per", "as_model", "bom"),
            hides_cost=True,
        ),
        Route("/api/v1/forecast", handler("forecast"), parameters=("by", *SELECTION, "top", "currency")),
        Route("/api/v1/breakdown", handler("breakdown"), parameters=("by", *SELECTION, "top", "per", "compare"), hides_cost=True),
        Route("/api/v1/timeline", handler("timeline"), parameters=("by", *SELECTION), hides_cost=True),
        Route("/api/v1/budgets/{budget}", handler("budget"), parameters=("top",)),
        Route("/api/v1/why", handler("why"), parameters=(*SELECTION, "compare")),
        Route("/api/v1/savings", handler("savings"), parameters=SELECTION),
        Route("/api/v1/runs", handler("runs"), parameters=(*SELECTION, "top", "search")),
        Route("/api/v1/runs/{run}", handler("run")),
        Route("/api/v1/statements", handler("statements"), hides_cost=True),
        Route("/api/v1/statement", handler("statement"), parameters=("month", "by", "format", "bom"), hides_cost=True),
        Route("/api/v1/status", handler("status")),
    ]
