"""Compares bills with the ledger by account, model and UTC day, and names each difference's likely cause."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.route import UNPRICED, Route
from spantally.prices import Pricer
from spantally_collector.bills.layouts import Bill, Charge
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period, moment, nanos
from spantally_collector.query.source import Filter, Source
from spantally_collector.reports.totals import Query, build_report

ALL: Final = "(all)"
# Vendors round to cents.
ROUNDING: Final = 5 * 10**6

AGREES: Final = "agrees"
BOUNDARY: Final = "period boundary"
STALE_PRICE: Final = "stale price"
NO_PRICE: Final = "unpriced model"
NEVER_SEEN: Final = "calls never seen"
NOT_BILLED: Final = "not on the bill"


class Key(NamedTuple):
    account: str
    model: str
    currency: str
    day: str


@dataclass
class Line:
    billed_cost: int | None = None
    billed_tokens: int | None = None
    cost: int = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    cause: str = AGREES

    def gaps(self) -> tuple[int, int]:
        """How much more the bill has, in money and in tokens."""
        return (
            0 if self.billed_cost is None else self.billed_cost - self.cost,
            0 if self.billed_tokens is None else self.billed_tokens - self.tokens,
        )


@dataclass
class Reconciliation:
    lines: dict[Key, Line] = field(default_factory=lambda: defaultdict(Line))
    set_aside: dict[str, list[int]] = field(default_factory=lambda: defaultdict(lambda: [0, 0]))  # calls and cost, by currency
    notes: list[str] = field(default_factory=list)

    @property
    def is_within_tolerance(self) -> bool:
        return all(line.cause in (AGREES, BOUNDARY) for line in self.lines.values())


def _midnight(day: date) -> int:
    return nanos(datetime.combine(day, time(), UTC))


class _Reconciler:
    def __init__(self, source: Source, bills: Sequence[Bill], where: Sequence[Filter], period: Period, pricer: Pricer) -> None:
        self._source, self._bills, self._pricer, self._period = source, bills, pricer, period
        self.result = Reconciliation()
        self.model_name = cache(self._model_name)
        providers = {bill.layout.provider for bill in bills}
        if len(providers) > 1:
            raise UserError("These files come from different vendors. Reconcile each vendor's by themselves.")
        self._provider = providers.pop()
        is_chosen = self._provider is None or any(test.name == "provider" for test in where)
        self._where = list(where) if is_chosen else [*where, Filter("provider", (self._provider or "",))]
        self._survey()

    def _charges(self) -> Iterator[Charge]:
        since, until = self._period
        for bill in self._bills:
            yield from (charge for charge in bill.charges() if charge.day is None or since <= _midnight(charge.day) < until)

    def _survey(self) -> None:
        """The bills decide what can be compared: which days, and whether by day, model and account."""
        days: set[date | None] = set()
        accounts: dict[str, set[str]] = defaultdict(set)
        self._has_models, self._has_costs, blanks = True, False, 0
        for charge in self._charges():
            days.add(charge.day)
            blanks += charge.model is not None and charge.cost is None and charge.tokens is None
            self._has_costs |= charge.cost is not None
            self._has_models &= charge.model is not None or not (charge.cost or charge.tokens)
            for column, value in charge.accounts.items():
                accounts[column].add(value)
        if not days:
            raise UserError("The bill has no rows in this period.")
        self._has_days = None not in days
        if known := sorted(filter(None, days)):
            self._period = Period(_midnight(known[0]), _midnight(known[-1] + timedelta(days=1)))
        ours = {part.values[0] for part in self._source.slices(["account"], self._where, self._period)}
        shared = [column for column in accounts if all(column in bill.account_columns for bill in self._bills)]
        self._column = next((column for column in shared if accounts[column] & ours), None)
        self._accounts = accounts.get(self._column or "", set())
        if blanks:
            self.result.notes.append(f"Rows of the bill that name a model and have no figure, and were left out: {blanks:,}.")
        if not self._has_models:
            self.result.notes.append("Some rows of the bill name no model, so all models were compared together.")
        if accounts and not self._column:
            self.result.notes.append("No call has an `account` that the bill names, so all accounts were compared together.")
        if any(bill.file.has_more for bill in self._bills):
            self.result.notes.append("The report has more pages (has_more). Only the days in this one were compared.")

    def _model_name(self, name: str) -> str:
        """Bills use dated ids and display names, such as Claude Sonnet 4.5."""
        slug = re.sub(r"\s+", "-", name.strip().lower())
        swapped = re.sub(r"^claude-([a-z]+)-([\d-]+)$", r"claude-\2-\1", dashed := slug.replace(".", "-"))
        spellings = (dashed, swapped, slug) if " " in name.strip() and "claude" in slug else (slug,)
        return next(filter(None, (self._pricer.canonical(Route(self._provider, spelling))[1] for spelling in spellings)), slug)

    def _key(self, account: str | None, model: str | None, currency: str, day: str) -> Key:
        return Key(
            (account or UNKNOWN) if self._column else ALL,
            self.model_name(model or UNKNOWN) if self._has_models else ALL,
            currency if self._has_costs else "",
            day if self._has_days else ALL,
        )

    def add_bills(self) -> None:
        has_usage = any(not bill.layout.amount for bill in self._bills)
        for charge in self._charges():
            if charge.cost is not None or charge.tokens is not None:
                line = self.result.lines[
                    self._key(charge.accounts.get(self._column or ""), charge.model, charge.currency, str(charge.day))
                ]
                if charge.cost is not None:
                    line.billed_cost = (line.billed_cost or 0) + charge.cost
                if charge.tokens is not None and not (has_usage and charge.cost is not None):
                    line.billed_tokens = (line.billed_tokens or 0) + charge.tokens

    def add_ledger(self) -> None:
        query = Query(["account", "model", "day", "estimated", "provenance"], self._where, self._period)
        lines, others = self.result.lines, set()
        for ((account, model, day, estimated, provenance), currency), totals in build_report(
            self._source, query, self._pricer.settings
        ).groups.items():
            key, tokens = self._key(account, model, currency, day), totals.input_tokens + totals.output_tokens
            if self._column and account != UNKNOWN and account not in self._accounts:
                others.add(account)
            elif estimated == "true":
                aside = self.result.set_aside[currency]
                aside[:] = aside[0] + totals.calls, aside[1] + totals.nanos
                if provenance == UNPRICED and key in lines:
                    lines[key].unpriced_tokens += tokens
            elif totals.nanos or tokens:
                if key not in lines:
                    lines[key] = Line(0, None) if self._has_costs else Line(None, 0)
                lines[key].cost += totals.nanos
                lines[key].tokens += tokens
        if others:
            self.result.notes.append(f"Accounts that the bill does not name were left out: {', '.join(sorted(others)[:10])}.")

    def near_midnight(self, key: Key) -> tuple[int, int]:
        """Our cost and tokens within a few minutes of the ends of the period, where no neighbouring day can show a shift."""
        if key.day == ALL:
            return 0, 0
        start = _midnight(date.fromisoformat(key.day))
        edges = [
            edge
            for edge in self._period
            if moment(edge).date() in (moment(start).date(), moment(start).date() + timedelta(days=1))
        ]
        cost = tokens = 0
        for edge in edges:
            # A vendor dates a call by its request, and we by its answer, so ours are the later.
            for part in self._source.slices(["account", "model"], self._where, Period(edge, edge + 600 * 10**9)):
                if self._key(part.values[0], part.values[1], part.currency, key.day) == key and not part.estimated:
                    sign = -1 if edge == start else 1
                    cost, tokens = cost + sign * part.sums.cost, tokens + sign * part.sums.tokens
        return cost, tokens


def reconcile(
    source: Source, bills: Sequence[Bill], where: Sequence[Filter], period: Period, pricer: Pricer, tolerance: float
) -> Reconciliation:
    """`tolerance` is a share of each line."""
    reconciler = _Reconciler(source, bills, where, period, pricer)
    reconciler.add_bills()
    reconciler.add_ledger()
    result = reconciler.result
    lines = result.lines = dict(sorted(result.lines.items()))

    def fits(line: Line, shift: tuple[int, int] = (0, 0)) -> tuple[bool, bool]:
        cost, tokens = line.gaps()
        return (
            line.billed_cost is None or abs(cost - shift[0]) <= max(ROUNDING, tolerance * abs(line.billed_cost)),
            line.billed_tokens is None or abs(tokens - shift[1]) <= tolerance * line.billed_tokens,
        )

    for key, line in lines.items():
        cost_fits, tokens_fit = fits(line)
        if cost_fits and tokens_fit:
            continue
        days = [date.fromisoformat(key.day) + timedelta(days=step) for step in (-1, 1)] if key.day != ALL else []
        beside = [lines[other].gaps() for day in days if (other := key._replace(day=str(day))) in lines]
        shifts = [(-cost, -tokens) for cost, tokens in (*beside, map(sum, zip((0, 0), *beside, strict=True)))]
        if any(all(fits(line, shift)) for shift in (*shifts, reconciler.near_midnight(key))):
            line.cause = BOUNDARY
        elif line.unpriced_tokens:
            line.cause = NO_PRICE
        elif tokens_fit and line.billed_tokens is not None:
            line.cause = STALE_PRICE
        else:
            is_short = (line.gaps()[1] or line.gaps()[0]) > 0
            line.cause = NEVER_SEEN if is_short else NOT_BILLED
            if line.billed_tokens is None and line.cost and line.billed_cost:  # without tokens the two cannot be told apart
                line.cause += f", or a {STALE_PRICE}"
    return result
