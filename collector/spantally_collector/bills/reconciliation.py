"""Compares bills with the ledger by account, model and day."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from typing import Final

from spantally.prices import NoExchangeRate, Pricer
from spantally_collector.bills import causes
from spantally_collector.bills.causes import UNNAMED, Causes, Days, Gap, Key, Line
from spantally_collector.bills.ledger_side import ALL, Ledger, Scope, Spend
from spantally_collector.bills.lines import whole_days
from spantally_collector.bills.model import EXTRA, Bill, BillLine, Kind
from spantally_collector.bills.model_names import ModelNames
from spantally_collector.bills.unseen import Unseen, unseen_requests
from spantally_collector.config.statements import FixedCost
from spantally_collector.errors import UserError
from spantally_collector.query.periods import FOREVER, HOUR, Period, day_of, described
from spantally_collector.query.source import Filter, Source

CENT: Final = 10**7
# A provider dates a call by its request, and we by its answer, which may come this much later.
LONGEST_CALL: Final = HOUR // 6
APART: Final = {Kind.fixed: causes.FIXED, Kind.tax: causes.TAX, Kind.credit: causes.CREDIT, Kind.correction: causes.CORRECTION}


@dataclass
class Comparison:
    """Of one bill."""

    bill: Bill
    lines: dict[Key, Line] = field(default_factory=dict)
    estimated_calls: Counter[str] = field(default_factory=Counter)  # by currency; no invoice has them
    estimated_cost: Counter[str] = field(default_factory=Counter)
    unseen: Unseen | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_within_tolerance(self) -> bool:
        return not self.bill.missing_pages and all(line.cause in causes.HARMLESS for line in self.lines.values())


def reconcile(
    source: Source,
    bills: Sequence[Bill],
    where: Sequence[Filter],
    models: ModelNames,
    pricer: Pricer,
    tolerance: float,
    fixed_costs: Sequence[FixedCost],
) -> list[Comparison]:
    """`tolerance` is a share of each line. A filter on the provider picks among several bills, or a single bill's calls."""
    on_provider = [test for test in where if test.name == "provider"]
    billed = None if on_provider and len(bills) == 1 else {bill.provider for bill in bills if bill.is_invoice}
    if billed:
        bills = [bill for bill in bills if not bill.is_invoice or _passes(bill.provider, on_provider)]
        if not bills:
            raise UserError(f"--where leaves out all the bills, which are from {', '.join(sorted(map(str, billed)))}.")
    ledger, results = Ledger(source, where, pricer, fixed_costs), []
    for bill in bills:
        scope = Scope(bill, ledger.spend(bill.covered, bill.zone) if bill.covered else [], models, pricer, billed)
        result = _Comparer(bill, ledger, scope, pricer).compare(tolerance)
        if bill.requests and bill.covered:
            result.unseen = unseen_requests(source, bill.requests(), bill.covered)
            if result.unseen is None:
                result.notes.append("The bill has request ids and no call has one, so single requests were not compared.")
        results.append(result)
    return results


def _passes(provider: str | None, tests: Sequence[Filter]) -> bool:
    return provider is None or all((provider in test.values) == test.is_wanted for test in tests)


def _joined(lines: Iterable[BillLine]) -> list[Days]:
    """The stretches of days that rows for several days tie together."""
    joined: list[Days] = []
    for days in sorted({Days(line.day, line.last_day) for line in lines if line.day and line.last_day}):
        if joined and days.first <= joined[-1].last:
            joined[-1] = Days(joined[-1].first, max(joined[-1].last, days.last))
        else:
            joined.append(days)
    return [days for days in joined if days.first < days.last]


class _Comparer:
    def __init__(self, bill: Bill, ledger: Ledger, scope: Scope, pricer: Pricer) -> None:
        self._bill, self._ledger, self._scope, self._prices = bill, ledger, scope, pricer.settings
        self._result = Comparison(bill, notes=[*bill.missing_pages, *scope.notes])
        self._lines = self._result.lines
        self._usage = [line for line in bill.lines if line.kind is Kind.usage]
        compared = [line for line in (*self._usage, *bill.usage_report) if line.bucket != EXTRA]
        self._has_days = all(line.day for line in compared)
        self._joined = _joined(compared)
        # Tokens can be set beside money only if both are by model, or neither is.
        by_model = [any(line.model for line in lines) for lines in (self._usage, bill.usage_report) if lines]
        self._has_models = all(by_model)
        totals = bill.totals(Kind.usage) or bill.totals() or bill.totals(Kind.other)
        self._currencies = sorted(totals, key=lambda currency: -totals[currency])
        # A gateway's log has every call, and so has a bill that spreads its purchases over their usage.
        self._lacks_prepaid_calls = bill.is_invoice and not any(line.amortized for line in self._usage)
        self._prepaid_calls = Counter[str]()
        self._billed_in: dict[Key, list[str]] = defaultdict(list)
        self._rates: dict[tuple[str, date | None], list[int]] = defaultdict(lambda: [0, 0])

    def compare(self, tolerance: float) -> Comparison:
        bill, result = self._bill, self._result
        self._add_usage()
        self._add_usage_report()
        for part in self._scope.within(self._ledger.spend(bill.covered, bill.zone) if bill.covered else []):
            self._add_calls(part)
        for name, calls in sorted(self._prepaid_calls.items()):
            result.notes.append(f"Calls that the fixed cost `{name}` pays for, set aside: {calls:,}.")
        namer = Causes(self._lines, tolerance)
        namer.name_all(self._near_the_ends, has_fixed_costs=bool(bill.totals(Kind.fixed)))
        result.notes += [f"The bill's `{theirs}` matches the calls to `{ours}`." for theirs, ours in sorted(namer.matched_names)]
        self._add_gaps()
        if not self._has_models:
            result.notes.append("The bill's rows name no model, so all models were compared together.")
        compared = {key: line for key, line in self._lines.items() if line.is_billed or line.cost or line.tokens}
        result.lines = dict(sorted(compared.items(), key=lambda item: (item[0].account, item[1].name, item[0].days or ())))
        self._add_the_rest()
        return result

    def _days(self, day: date | None) -> Days | None:
        if day is None or not self._has_days:
            return None
        return next((days for days in self._joined if days.first <= day <= days.last), Days(day, day))

    def _line_for(self, billed: BillLine, currency: str) -> tuple[Key, Line]:
        named = self._scope.model_of_line(billed.model) if billed.model and self._has_models else None
        model, name = named or (UNNAMED, "(no model)" if self._has_models else ALL)
        key = Key(self._scope.account_of_line(billed), model, currency, self._days(billed.day))
        line = self._lines.setdefault(key, Line(name))
        # For a name that nobody knows, an equal amount alone is too little to go by.
        is_strange = billed.model and billed.tokens and not self._scope.is_known(billed.model)
        line.is_name_unsure |= bool(not billed.model or not billed.is_name_exact or is_strange)
        return key, line

    def _add_apart(self, billed: BillLine, name: str, cause: str, amount: int) -> None:
        key = Key(self._scope.account_of_line(billed), f"{cause}: {name}", billed.currency, self._days(billed.day))
        line = self._lines.setdefault(key, Line(name, 0, cause=cause, is_billed=True))
        line.billed_cost = (line.billed_cost or 0) + amount

    def _add_usage(self) -> None:
        for billed in self._usage:
            amount = billed.amount + billed.amortized
            if billed.own_key:
                self._add_apart(billed, billed.model or ALL, causes.OWN_KEY, billed.own_key)
            if billed.bucket == EXTRA:
                if amount:
                    self._add_apart(billed, billed.description, causes.NO_TOKENS, amount)
            elif amount or billed.tokens:
                key, line = self._line_for(billed, billed.currency)
                has_tokens = billed.tokens is not None and (line.billed_tokens is not None or not line.is_billed)
                line.billed_tokens = (line.billed_tokens or 0) + (billed.tokens or 0) if has_tokens else None
                line.billed_cost, line.is_billed = (line.billed_cost or 0) + amount, True
                line.rounded_amounts += amount % CENT == 0
                self._billed_in[key._replace(currency="")].append(billed.currency)
            for day in (billed.day, None) if billed.usd_amount else ():
                own, dollars = self._rates[billed.currency, day]
                self._rates[billed.currency, day] = [own + billed.amount, dollars + (billed.usd_amount or 0)]
        if any(line.amortized for line in self._usage):
            self._result.notes.append("Usage that a purchase paid for was compared at its amortized cost.")

    def _add_usage_report(self) -> None:
        """Its tokens replace those of the cost report, on the days that it covers whole."""
        bill, tokens = self._bill, Counter[Key]()
        if not (bill.covered and bill.usage_report_covers):
            return
        for reported in bill.usage_report:
            days = self._days(reported.day)
            period = whole_days(*days, bill.zone) if days else bill.covered
            billed, counted = (_overlap(period, covered) for covered in (bill.covered, bill.usage_report_covers))
            if reported.tokens and billed == counted:
                key, line = self._line_for(reported, self._currencies[0] if self._currencies else "")
                tokens[key] += reported.tokens
                line.billed_tokens, line.is_billed = tokens[key], True
                if bill.has_amounts:
                    line.billed_cost = line.billed_cost or 0

    def _key_of(self, part: Spend) -> tuple[Key, str]:
        model, name = self._scope.model_of_calls(part) if self._has_models else (UNNAMED, ALL)
        key = Key(self._scope.account_of_calls(part), model, "", self._days(part.day))
        billed_in = self._billed_in.get(key) or self._currencies or [part.currency if self._bill.has_amounts else ""]
        return key._replace(currency=part.currency if part.currency in billed_in else billed_in[0]), name

    def _converted(self, part: Spend, currency: str) -> int:
        """At the bill's own rate, if it has one. Raises NoExchangeRate."""
        if part.currency == "USD" and (rate := self._rates.get((currency, part.day)) or self._rates.get((currency, None))):
            own, dollars = rate
            return round(part.cost * Fraction(own, dollars or own or 1))
        return self._prices.convert(part.cost, part.currency, currency or part.currency, part.day).amount

    def _is_prepaid(self, part: Spend) -> bool:
        return part.fixed_cost is not None and self._lacks_prepaid_calls

    def _metered(self, period: Period) -> list[Spend]:
        spend = self._scope.within(self._ledger.spend(period, self._bill.zone))
        return [part for part in spend if not part.is_estimated and not self._is_prepaid(part)]

    def _add_calls(self, part: Spend) -> None:
        if self._is_prepaid(part):
            self._prepaid_calls[part.fixed_cost or ""] += part.calls
            return
        key, name = self._key_of(part)
        line = self._lines.setdefault(key, Line(name, 0, None) if self._bill.has_amounts else Line(name, None, 0))
        if part.is_estimated:
            self._result.estimated_calls[part.currency] += part.calls
            self._result.estimated_cost[part.currency] += part.cost
            line.unpriced_tokens += part.tokens if part.is_unpriced else 0
            return
        line.tokens += part.tokens
        try:
            line.cost += self._converted(part, key.currency)
        except NoExchangeRate as error:
            if not any(other.lacks_rate for other in self._lines.values()):
                self._result.notes.append(f"There is {error}")
            line.lacks_rate = True

    def _near_the_ends(self, key: Key) -> Gap:
        """Our calls just after the bill's start may be on the bill before it, and those just after its end on this one."""
        covered, zone, cost, tokens = self._bill.covered, self._bill.zone, 0, 0
        if covered is None or key.days is None:
            return Gap()
        for edge, day, sign in ((covered.since, key.days.first, -1), (covered.until, key.days.last, 1)):
            if edge < FOREVER and day_of(edge - (sign > 0), zone) == day:
                for part in self._metered(Period(edge, edge + LONGEST_CALL)):
                    if self._key_of(part._replace(day=day))[0] == key:
                        cost, tokens = cost + sign * self._converted_or_not(part, key.currency), tokens + sign * part.tokens
        return Gap(cost, tokens)

    def _converted_or_not(self, part: Spend, currency: str) -> int:
        try:
            return self._converted(part, currency)
        except NoExchangeRate:
            return 0

    def _add_gaps(self) -> None:
        for gap in self._bill.gaps:
            spend = self._metered(gap)
            for part in spend:
                days = Days(min(part.day for part in spend), max(part.day for part in spend))
                key = Key(self._scope.account_of_calls(part), causes.NOT_COVERED, part.currency, days)
                line = self._lines.setdefault(key, Line(ALL, cause=causes.NOT_COVERED))
                line.cost, line.tokens = line.cost + part.cost, line.tokens + part.tokens
            if any(part.cost or part.tokens for part in spend):
                self._result.notes.append(
                    f"The bill has nothing for {described(gap, self._bill.zone)}, and the ledger has calls then."
                )

    def _add_the_rest(self) -> None:
        """What is not usage has nothing to be compared with, so it gets one line for the whole period."""
        rest = defaultdict(list)
        for billed in self._bill.lines:
            if billed.kind in APART and billed.amount:
                name = billed.description if billed.kind is Kind.fixed else billed.kind
                rest[APART[billed.kind], name, billed.currency].append(billed)
        for (cause, name, currency), lines in sorted(rest.items()):
            dates = [day for line in lines for day in (line.day, line.last_day) if day]
            key = Key(ALL, f"{cause}: {name}", currency, Days(min(dates), max(dates)) if dates else None)
            self._result.lines[key] = Line(name, sum(line.amount for line in lines), cause=cause, is_billed=True)


def _overlap(one: Period, other: Period) -> Period:
    return Period(max(one.since, other.since), min(one.until, other.until))
