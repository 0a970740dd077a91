"""The answers of the API's reports. They are worked out in a process of their own."""

import io
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from typing import Final

import msgspec

from spantally.model.budget_context import COMPANY
from spantally.prices import Pricer
from spantally.problems import Problems
from spantally_collector.analysis import forecast, savings, why
from spantally_collector.analysis.series import TooFewDays
from spantally_collector.config.model import Config
from spantally_collector.config.section import zone_named
from spantally_collector.errors import UserError
from spantally_collector.query import periods
from spantally_collector.query.filters import match_filters
from spantally_collector.query.selling import is_customer
from spantally_collector.query.source import Filter, Source, dimensions_of, filters_of, parse_filters
from spantally_collector.reports import explain, formats, open_source, runs, selling, totals
from spantally_collector.reports.budget_use import budget_use
from spantally_collector.reports.rows import Rows, parse_per
from spantally_collector.reports.status import local_status
from spantally_collector.reports.totals import Query, Row
from spantally_collector.statements.books import Books
from spantally_collector.statements.moved import moved_months
from spantally_collector.store.columnar.writing import MAX_BACKLOG
from spantally_collector.store.opening import open_ledger
from spantally_collector.store.queries import LedgerSource
from spantally_collector.web import breakdown_api, downloads, statements_api, timeline_api
from spantally_collector.web.report_messages import Answer, Question

MAX_NOTE_LENGTH: Final = 700
MAX_ROWS: Final = 100_000  # an answer passes through the service's memory
USUAL_FORECASTS: Final = 50
USUAL_RUNS: Final = 10
USUAL_ROWS: Final = 100
MAX_LISTED: Final = 1000


class Forbidden(UserError):
    pass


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
        return _json({"error": str(error).encode(errors="replace").decode()}, 403 if isinstance(error, Forbidden) else 400)


class Reports:
    def __init__(self, config: Config, question: Question) -> None:
        self._config, self._question = config, question
        self._bound = filters_of(question.binding)
        self._is_customer = is_customer(question.binding, config.selling)
        self._notes: list[str] = []

    def answer(self) -> Answer:
        kinds = {"about": self._about, "report": self._report, "runs": self._runs, "run": self._run, "status": self._status}
        kinds |= {"statements": self._statements, "statement": self._statement, "why": self._why, "savings": self._savings}
        kinds |= {"forecast": self._forecast, "breakdown": self._breakdown, "timeline": self._timeline, "budget": self._budget}
        found = kinds[self._question.kind]()
        reply = found if isinstance(found, Answer) else _json(found)
        if self._notes:
            notes = " ".join(self._notes)
            notes = notes if len(notes) <= MAX_NOTE_LENGTH else f"{notes[:MAX_NOTE_LENGTH]}..."
            reply.headers["Spantally-Note"] = notes.encode("unicode_escape").decode()
        return reply

    def _source(self) -> AbstractContextManager[LedgerSource]:
        return open_source(self._config, warns=False, max_backlog=MAX_BACKLOG)

    def _query(self, source: Source) -> totals.Query:
        asked, config = self._question, self._config
        zone = zone_named(asked.get("tz") or "UTC")
        period = periods.period_of(asked.get("month"), asked.get("since"), asked.get("until"), zone)
        return totals.Query(
            totals.parse_by(asked.parameters.get("by", []), config),
            self._filters(source, period),
            period,
            zone,
            (asked.get("currency") or "").upper() or None,
            parse_per(asked.get("per"), config),
            asked.get("as_model"),
        )

    def _about(self) -> object:
        config = self._config
        with self._source() as source:
            has_data = (
                bool(source.values("tenant", self._bound, periods.ALL_TIME, 1))
                if self._bound
                else source.first_call(0) is not None
            )
        return {
            "dimensions": [*dimensions_of(config), *periods.UNITS],
            "has_data": has_data,
            "addresses": {port: address for port, (address,) in self._question.parameters.items()},
            "scheme": "https" if config.tls else "http",
            "tenant": self._question.binding.value_of("tenant"),
            "bound_to": dict(self._question.binding.pairs),
            "is_bound": bool(self._bound),
            "shows_cost": not self._is_customer,
            "is_fleet": config.ledger.postgres is not None,
        }

    def _top(self) -> int | None:
        top = self._question.get("top")
        if top is not None and not (top.isdecimal() and len(top) < 10):
            raise UserError("top must be a whole number.")
        return int(top) if top else None

    def _count(self, usual: int) -> int:
        return min(self._top() or usual, MAX_LISTED)

    def _rows(self, source: Source, query: Query, top: int | None) -> list[Row]:
        report = Rows(query, self._config)
        if not self._is_customer:
            rows = list(islice(report.read(source, top), MAX_ROWS + 1))
        elif query.per or query.as_model is not None:
            raise Forbidden("per and as_model show costs, and the token's calls may have a selling price.")
        else:
            most = MAX_ROWS + 1 if top is None else min(top, MAX_ROWS + 1)
            rows = selling.rows_for_customer(report.read(source), query.by, most)
        if len(rows) > MAX_ROWS:
            raise UserError(f"The report has more than {MAX_ROWS:,} rows. Give top, or use the command line, which has no limit.")
        return rows

    def _note_moved_months(self, source: LedgerSource, query: Query) -> None:
        if not self._bound:
            self._notes += moved_months(source, source.ledger, query.period)

    def _report(self) -> object:
        asked, top = self._question, self._top()
        if (wanted := (asked.get("format") or "json").lower()) not in ("json", "csv"):
            raise UserError("format must be json or csv.")
        with self._source() as source:
            query = self._query(source)
            self._note_moved_months(source, query)
            rows = self._rows(source, query, top)
        if wanted != "csv":
            return rows
        out = io.StringIO()
        columns = [*query.by, *selling.FOR_CUSTOMERS] if self._is_customer else Rows(query, self._config).columns
        formats.write_csv(list(dict.fromkeys(columns)), rows, out)
        return downloads.csv_answer(out.getvalue(), downloads.report_name(query, asked.parameters.get("where", [])), asked)

    def _breakdown(self) -> object:
        with self._source() as source:
            query, compare = self._query(source), self._question.get("compare")
            self._note_moved_months(source, query)
            earlier = periods.earlier_period(compare, query.period, query.zone) if compare else None
            return breakdown_api.breakdown(partial(self._rows, source), query, self._count(USUAL_ROWS), earlier)

    def _timeline(self) -> object:
        with self._source() as source:
            read_prices = partial(self._rows, source) if self._is_customer else None
            return timeline_api.timeline(source.snapshot, self._query(source), read_prices)

    def _budget(self) -> object:
        name, budgets = self._question.parameters["budget"][0], self._config.budgets
        if budget := next((budget for budget in budgets.limits if budget.name == name), None):
            with self._source() as source:
                use = budget_use(source, budget, budgets.timezone, self._bound, self._count(USUAL_RUNS))
            # A budget for certain values may be somebody else's.
            is_own = use["highest"] or not budget.values or self._question.binding.value_of(budget.per) in budget.values
            if not self._bound or (is_own and budget.per != COMPANY):
                return use
        return _json({"error": "There is no such budget."}, 404)

    def _filters(self, source: Source, period: periods.Period) -> list[Filter]:
        typed = parse_filters(self._question.parameters.get("where", []), self._config)
        where, self._notes = match_filters(source, typed, period, Pricer(self._config.prices, Problems()), within=self._bound)
        return where

    def _forecast(self) -> object:
        with self._source() as source:
            query, top = self._query(source), self._count(USUAL_FORECASTS)
            try:
                return forecast.forecast_rows(source, query, self._config.prices, periods.now(), top)
            except TooFewDays as reason:
                self._notes.append(str(reason))
                return []

    def _why(self) -> object:
        asked, zone = self._question, zone_named(self._question.get("tz") or "UTC")
        pair = why.periods_of(
            asked.get("month"), asked.get("since"), asked.get("until"), asked.get("compare") or "previous", zone
        )
        with self._source() as source:
            found = why.explain_change(source, self._config, self._filters(source, pair.both), *pair)
        return [cause.row() for cause in found.causes]

    def _savings(self) -> object:
        asked, zone = self._question, zone_named(self._question.get("tz") or "UTC")
        period = savings.period_of(asked.get("month"), asked.get("since"), asked.get("until"), zone)
        with self._source() as source:
            found = savings.find_savings(source, self._config, self._filters(source, period), period)
        self._notes += found.notes
        return [finding.row() for finding in found.findings]

    def _runs(self) -> object:
        rules, count = self._config.rules(Problems()), self._count(USUAL_RUNS)
        with self._source() as source:
            if (text := self._question.get("search")) is not None:
                return runs.search_runs(source, text, self._bound, rules, count)
            query = self._query(source)
            return runs.notable_runs(source, query.where, query.period, rules, count)

    def _run(self) -> object:
        config, binding, name = self._config, self._question.binding, self._question.parameters["run"][0]
        with open_source(config, warns=False, max_backlog=None if runs.may_be_trace_id(name) else MAX_BACKLOG) as source:
            return explain.explain(source.ledger, runs.find_run(source, name, binding), config.rules(Problems()), binding)

    def _statements(self) -> object:
        with open_ledger(self._config) as ledger:
            return statements_api.list_statements(ledger, self._question)

    def _statement(self) -> object:
        with self._source() as source:
            found, self._notes = statements_api.read_statement(Books(source, source.ledger, self._config), self._question)
        return found

    def _status(self) -> object:
        if self._bound:
            return _json({"error": "The status covers all calls, so this token cannot read it."}, 403)
        return local_status(self._config, MAX_BACKLOG)
