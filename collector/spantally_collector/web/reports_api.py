"""The answers of the API's reports. They are worked out in a process of their own."""

import io
from typing import Final

import msgspec

from spantally.prices import Pricer
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.config.section import zone_named
from spantally_collector.errors import UserError
from spantally_collector.query import periods
from spantally_collector.query.filters import match_filters
from spantally_collector.query.selling import is_sold_to
from spantally_collector.query.source import DERIVED, Filter, Source, parse_filters
from spantally_collector.reports import explain, formats, open_source, runs, selling, totals
from spantally_collector.reports.status import read_status
from spantally_collector.store.database import Database
from spantally_collector.store.health import read_health
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.queries import LedgerSource
from spantally_collector.web.report_messages import Answer, Question

MAX_NOTE_LENGTH: Final = 700


def _plain(value: object) -> str:
    if isinstance(value, formats.Amount):
        return str(value)
    raise NotImplementedError(type(value))


def _json(value: object, status: int = 200) -> Answer:
    return Answer(status, msgspec.json.encode(value, enc_hook=_plain), {"Content-Type": "application/json"})


def answer(config: Config, question: Question) -> Answer:
    try:
        return Reports(config, question).answer()
    except UserError as error:
        return _json({"error": str(error).encode(errors="replace").decode()}, 400)


class Reports:
    def __init__(self, config: Config, question: Question) -> None:
        self._config, self._question = config, question
        self._bound = [] if question.tenant is None else [Filter("tenant", (question.tenant,))]
        self._is_customer = question.tenant is not None and is_sold_to(question.tenant, config.selling)
        self._notes: list[str] = []

    def answer(self) -> Answer:
        kinds = {"about": self._about, "report": self._report, "runs": self._runs, "run": self._run, "status": self._status}
        found = kinds[self._question.kind]()
        reply = found if isinstance(found, Answer) else _json(found)
        if self._notes:
            reply.headers["Spantally-Note"] = " ".join(self._notes)[:MAX_NOTE_LENGTH].encode("unicode_escape").decode()
        return reply

    def _query(self, source: Source) -> totals.Query:
        asked, config = self._question, self._config
        zone, typed = zone_named(asked.get("tz") or "UTC"), parse_filters(asked.parameters.get("where", []), config)
        period = periods.period_of(asked.get("month"), asked.get("since"), asked.get("until"), zone)
        where, self._notes = match_filters(source, typed, period, Pricer(config.prices, Problems()), within=self._bound)
        return totals.Query(
            totals.parse_by(asked.parameters.get("by", []), config),
            where,
            period,
            zone,
            (asked.get("currency") or "").upper() or None,
        )

    def _about(self) -> object:
        config = self._config
        with open_source(config, warns=False) as source:
            has_data = any(source.slices([], self._bound, periods.Period())) if self._bound else source.first_call(0) is not None
        return {
            "dimensions": [*config.dimensions, *DERIVED, *periods.UNITS],
            "has_data": has_data,
            "addresses": {port: address for port, (address,) in self._question.parameters.items()},
            "scheme": "https" if config.tls else "http",
            "tenant": self._question.tenant,
            "shows_cost": not self._is_customer,
            "is_fleet": config.ledger.postgres is not None,
        }

    def _report(self) -> object:
        config, top = self._config, self._question.get("top")
        if top is not None and not (top.isdecimal() and len(top) < 10):
            raise UserError("top must be a whole number.")
        if (wanted := (self._question.get("format") or "json").lower()) not in ("json", "csv"):
            raise UserError("format must be json or csv.")
        with open_source(config, warns=False) as source:
            query = self._query(source)
            report = selling.with_prices(totals.build_report(source, query, config.prices), source, config)
        most = int(top) if top else None
        rows = selling.rows_for_customer(report, most) if self._is_customer else report.rows(most)
        if wanted != "csv":
            return rows
        out = io.StringIO()
        columns = [*query.by, *selling.FOR_CUSTOMERS] if self._is_customer else totals.columns_of(rows, query.by)
        formats.write_csv(list(dict.fromkeys(columns)), rows, out)
        headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": 'attachment; filename="spend.csv"'}
        return Answer(200, out.getvalue().encode(), headers)

    def _runs(self) -> object:
        with open_source(self._config, warns=False) as source:
            query = self._query(source)
            return runs.notable_runs(source, query.where, query.period, self._config.rules(Problems()))

    def _run(self) -> object:
        config, tenant, name = self._config, self._question.tenant, self._question.parameters["run"][0]
        with open_source(config, warns=False) as source:
            return explain.explain(source.ledger, runs.find_run(source, name, tenant), config.rules(Problems()), tenant)

    def _status(self) -> object:
        if self._question.tenant is not None:
            return _json({"error": "The status covers every tenant, so this token cannot read it."}, 403)
        with Database(self._config.data_dir) as database, database.transaction("DEFERRED"):
            return read_status(self._config, LedgerSource(Ledger(database)), read_health(database))
