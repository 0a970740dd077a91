"""Reports over HTTP. They run in threads, so that exports are answered meanwhile."""

import asyncio
import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Final

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from spantally.prices import Pricer
from spantally.problems import Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.config.section import zone_named
from spantally_collector.errors import UserError
from spantally_collector.net.auth import TENANT
from spantally_collector.query import periods
from spantally_collector.query.filters import match_filters
from spantally_collector.query.source import DERIVED, Filter, Source, parse_filters
from spantally_collector.reports import explain, formats, open_source, runs, totals
from spantally_collector.reports.status import read_status
from spantally_collector.store.database import Database
from spantally_collector.tasks import Work

READERS: Final = 2
MAX_NOTE_LENGTH: Final = 700
FILTER_NOTES: Final = web.RequestKey("filter_notes", list[str])


class Api:
    def __init__(self, config: LiveConfig, addresses: dict[str, str], catch_up: Work, readers: ThreadPoolExecutor) -> None:
        self._config, self._addresses, self._catch_up, self._readers = config, addresses, catch_up, readers

    def routes(self) -> list[web.RouteDef]:
        answers = {
            "about": self._about,
            "report": self._report,
            "runs": self._runs,
            "runs/{run}": self._run,
            "status": self._status,
        }
        return [web.get(f"/api/v1/{path}", self._handler(answer)) for path, answer in answers.items()]

    def _handler(self, answer: Callable[[web.Request], object]) -> Handler:
        def respond(request: web.Request) -> web.Response:
            try:
                found = answer(request)
            except UserError as error:
                return web.json_response({"error": str(error)}, status=400)
            if not isinstance(found, web.Response):
                found = web.Response(body=msgspec.json.encode(found), content_type="application/json")
            if notes := request.get(FILTER_NOTES):
                found.headers["Spantally-Note"] = " ".join(notes)[:MAX_NOTE_LENGTH].encode("unicode_escape").decode()
            return found

        async def handle(request: web.Request) -> web.Response:
            await self._catch_up()
            return await asyncio.wrap_future(self._readers.submit(respond, request))

        return handle

    def _query(self, request: web.Request, source: Source) -> totals.Query:
        asked, config = request.query, self._config.current
        zone, typed = zone_named(asked.get("tz") or "UTC"), parse_filters(asked.getall("where", []), config)
        bound = [] if (tenant := request[TENANT]) is None else [Filter("tenant", (tenant,))]
        period = periods.period_of(asked.get("month"), asked.get("since"), asked.get("until"), zone)
        where, request[FILTER_NOTES] = match_filters(source, typed, period, Pricer(config.prices, Problems()), within=bound)
        return totals.Query(
            totals.parse_by(asked.getall("by", []), config), where, period, zone, asked.get("currency", "").upper() or None
        )

    def _about(self, request: web.Request) -> object:
        config = self._config.current
        with open_source(config, warns=False) as source:
            first = source.first_call(0)
        return {
            "dimensions": [*config.dimensions, *DERIVED, *periods.UNITS],
            "has_data": first is not None,
            "addresses": self._addresses,
            "scheme": "https" if config.tls else "http",
            "tenant": request[TENANT],
            "is_fleet": config.ledger.postgres is not None,
        }

    def _report(self, request: web.Request) -> object:
        config, top = self._config.current, request.query.get("top")
        if top is not None and not (top.isdecimal() and len(top) < 10):
            raise UserError("top must be a whole number.")
        with open_source(config, warns=False) as source:
            query = self._query(request, source)
            rows = totals.build_report(source, query, config.prices).rows(int(top) if top else None)
        if request.query.get("format") != "csv":
            return rows
        out = io.StringIO()
        formats.write_csv(totals.columns_of(rows, query.by), rows, out)
        return web.Response(
            text=out.getvalue(), content_type="text/csv", headers={"Content-Disposition": 'attachment; filename="spend.csv"'}
        )

    def _runs(self, request: web.Request) -> object:
        config = self._config.current
        with open_source(config, warns=False) as source:
            query = self._query(request, source)
            return runs.notable_runs(source, query.where, query.period, config.rules(Problems()))

    def _run(self, request: web.Request) -> object:
        config, tenant, name = self._config.current, request[TENANT], request.match_info["run"]
        with open_source(config, warns=False) as source:
            return explain.explain(source.ledger, runs.find_run(source, name, tenant), config.rules(Problems()), tenant)

    def _status(self, request: web.Request) -> object:
        if request[TENANT] is not None:
            return web.json_response({"error": "The status covers every tenant, so this token cannot read it."}, status=403)
        with Database(self._config.current.data_dir) as database, database.transaction("DEFERRED"):
            return read_status(self._config.current, database)


@contextmanager
def reports_api(config: LiveConfig, addresses: dict[str, str], catch_up: Work) -> Iterator[list[web.RouteDef]]:
    readers = ThreadPoolExecutor(READERS, "report")
    try:
        yield Api(config, addresses, catch_up, readers).routes()
    finally:
        readers.shutdown(wait=False, cancel_futures=True)
