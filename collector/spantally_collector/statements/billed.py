"""Sets bills against a month's calls: which calls and fixed costs each one has, and at what rate of exchange."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from fractions import Fraction
from typing import Final

from spantally.prices import Pricer
from spantally_collector.bills import Bill, Kind
from spantally_collector.bills.ledger_side import Scope, Spend
from spantally_collector.bills.model_names import ModelNames
from spantally_collector.errors import UserError
from spantally_collector.query.conditions import Condition
from spantally_collector.query.periods import Period, described
from spantally_collector.query.source import Source
from spantally_collector.query.subtotals import Subtotal
from spantally_collector.statements.coverage import BillFinder, billed_by, covered_by_fixed_costs
from spantally_collector.statements.fixed_costs import FixedCosts
from spantally_collector.statements.model import BILLED_BY, FIXED, USAGE, BilledLine, BillTerms, Charge, Month, Terms

UNNAMED: Final = "(bill)"  # a plain table that names no provider


def invoices_among(bills: Sequence[Bill], notes: list[str]) -> list[Bill]:
    invoices = [bill for bill in bills if bill.is_invoice and bill.has_amounts and bill.totals()]
    for bill in bills:
        if not any(bill is invoice for invoice in invoices):
            why = "has no charges for models in this month" if bill.is_invoice else "is a gateway's own log, and no invoice"
            notes.append(f"{', '.join(file.name for file in bill.files)} {why}, so the statement does not add up to it.")
    if bills and not invoices:
        raise UserError(" ".join(notes[-len(bills) :]))
    return invoices


def _charges(bill: Bill) -> list[Charge]:
    totals: Counter[tuple[str, str, str]] = Counter()
    for line in bill.lines:
        if line.kind is not Kind.other:
            totals[line.kind.value, line.description if line.kind is Kind.fixed else "", line.currency] += line.amount
    return [
        Charge(kind=kind, description=description, currency=currency, amount=amount)
        for (kind, description, currency), amount in sorted(totals.items())
    ]


def _stated_rates(bill: Bill, currency: str) -> dict[str, tuple[int, int]]:
    lines = [line for line in bill.lines if line.currency == currency and line.usd_amount and line.amount > 0]
    own, dollars = sum(line.amount for line in lines), sum(line.usd_amount or 0 for line in lines)
    return {"USD": Fraction(own, dollars).as_integer_ratio()} if dollars > 0 else {}


class Billing:
    def __init__(self, month: Month, terms: Terms, usage: Sequence[Subtotal], pricer: Pricer, models: ModelNames) -> None:
        self._month, self._terms, self._pricer, self._models = month, terms, pricer, models
        self._covered = covered_by_fixed_costs(usage, terms, pricer)
        self._spend = [
            Spend(provider, account, model, canonical, month.first_day, False, False, "", 0, 0, 0)
            for provider, account, model, canonical in sorted({billed_by(part.labels) for part in usage})
        ]
        self.notes: list[str] = []
        self.lines: list[BilledLine] = []

    def terms_with(self, bills: Sequence[Bill], source: Source) -> Terms:
        drafts = [self._draft(bill, {bill.provider for bill in bills}) for bill in bills]
        finder, settled = BillFinder(drafts), list[BillTerms]()
        for bill, draft in zip(bills, drafts, strict=True):
            taken = {place for other in settled for place in other.fixed_costs}
            candidates = {place: amount for place, amount in self._fixed_costs_near(draft, finder).items() if place not in taken}
            metered = [part for part in self._covered.metered if not part.is_estimated and finder.bill_of(part.labels) is draft]
            self._note_gaps(bill, draft, finder, source)
            draft = self._with_rate(draft, metered, candidates)
            settled.append(draft.model_copy(update={"fixed_costs": self._fixed_costs_on(bill, draft, metered, candidates)}))
        return self._terms.model_copy(update={"bills": settled})

    def _draft(self, bill: Bill, billed: set[str | None]) -> BillTerms:
        scope, name, totals = (
            Scope(bill, self._spend, self._models, self._pricer, billed),
            bill.provider or UNNAMED,
            bill.totals(),
        )
        within = set(scope.within(self._spend))
        providers = sorted({bill.provider, *(part.provider for part in within)}) if bill.provider else None
        left_out = [part for part in self._spend if part not in within and (providers is None or part.provider in providers)]
        currencies = sorted(totals, key=lambda currency: (-totals[currency], currency))
        self.notes += bill.missing_pages
        if providers and left_out:
            self.notes.append(f"{name}: calls of accounts or models that the bill does not name are charged beside it.")
        if others := [provider for provider in providers or () if provider != name]:
            self.notes.append(f"{name}: no call has this provider, so the bill was set against calls to {', '.join(others)}.")
        self._keep_lines(bill, name, scope)
        return BillTerms(
            name=name,
            charges=_charges(bill),
            currencies=currencies,
            providers=providers,
            left_out=[{name: getattr(part, name) for name in BILLED_BY} for part in left_out],
            rates=_stated_rates(bill, currencies[0]),
        )

    def _keep_lines(self, bill: Bill, name: str, scope: Scope) -> None:
        kept: dict[tuple[object, ...], BilledLine] = {}
        for line in bill.lines:
            if line.kind is not Kind.other and line.amount:
                model = scope.model_of_line(line.model)[1] if line.model else None
                first = BilledLine(
                    name, line.file, line.line, line.kind.value, line.description, model, line.day, line.currency, 0
                )
                kept.setdefault(
                    (line.file, line.kind, line.description, model, line.day, line.currency), first
                ).amount += line.amount
        self.lines += kept.values()

    def _note_gaps(self, bill: Bill, draft: BillTerms, finder: BillFinder, source: Source) -> None:
        for gap in bill.gaps:
            period = Period(max(gap.since, self._month.period.since), min(gap.until, self._month.period.until))
            parts = source.slices(BILLED_BY, [], period) if period.since < period.until else ()
            billed = (dict(zip(BILLED_BY, part.values, strict=True)) for part in parts if part.sums.cost and not part.estimated)
            if any(finder.bill_of(labels) is draft for labels in billed):
                self.notes.append(
                    f"{draft.name}: the bill has nothing for {described(gap, bill.zone)}, and the ledger has calls then."
                )

    def _currency_of(self, place: int) -> str:
        return self._terms.fixed_costs[place].currency or self._terms.currency

    def _fixed_costs_near(self, bill: BillTerms, finder: BillFinder) -> dict[int, int]:
        """The amounts of those that may be on a bill: all their calls are its provider's, or they have none and name it."""
        amounts, shares = {}, FixedCosts(self._month, self._terms.by, self._pricer).shares
        for place, (cost, calls) in enumerate(zip(self._terms.fixed_costs, self._covered.by_fixed_cost, strict=True)):
            is_named = "provider" in cost.when and Condition(cost, self._pricer).allows("provider", bill.name)
            is_near = all(finder.bill_of(part.labels) is bill for part in calls) if calls else is_named or not bill.providers
            if is_near and cost.on_bill is not False:
                amounts[place] = sum(share.amount for share in shares(cost, calls))
        return amounts

    def _converted(self, amount: int, currency: str, day: date, bill: BillTerms) -> int:
        return self._terms.convert(amount, currency, bill.currency_for(currency), day, bill)

    def _with_rate(self, bill: BillTerms, metered: Sequence[Subtotal], fixed: dict[int, int]) -> BillTerms:
        """Where nothing gives a rate of exchange, the one at which our figures come to the bill's stands in."""
        target = bill.currencies[0]
        costs = [(part.currency, part.sums.cost) for part in metered]
        for kind, amounts in ((USAGE, costs), (FIXED, [(self._currency_of(place), amount) for place, amount in fixed.items()])):
            currencies, billed = {currency for currency, amount in amounts if amount}, bill.total(kind, target)
            if len(currencies) != 1 or billed <= 0 or self._has_rate(source := currencies.pop(), bill):
                continue
            rate = Fraction(billed, sum(amount for _, amount in amounts))
            bill = bill.model_copy(update={"rates": bill.rates | {source: rate.as_integer_ratio()}})
            self.notes.append(
                f"{bill.name}: neither the bill nor prices.exchange_rates has a rate, so 1 {source} was taken as "
                f"{float(rate):.6g} {target}, at which the two agree. With a true rate, any gap would show as unexplained."
            )
        return bill

    def _has_rate(self, source: str, bill: BillTerms) -> bool:
        pairs = [{rate.base, rate.quote} for rate in self._terms.exchange_rates if rate.since < self._month.next_first_day]
        return source in bill.currencies or source in bill.rates or {source, bill.currencies[0]} in pairs

    def _fixed_costs_on(self, bill: Bill, terms: BillTerms, metered: Sequence[Subtotal], near: dict[int, int]) -> list[int]:
        """One is on the bill if the config says so, if the bill has a purchase for it, or if the bill has that much left over."""
        left: Counter[str] = Counter({currency: terms.total(USAGE, currency) for currency in terms.currencies})
        for part in metered:
            left[terms.currency_for(part.currency)] -= self._converted(part.sums.cost, part.currency, part.day, terms)
        purchases = Counter({currency: terms.total(FIXED, currency) for currency in terms.currencies})
        is_prepaid, found = any(line.amortized for line in bill.lines), []
        for place in sorted(near, key=lambda place: -near[place]):
            cost, currency = self._terms.fixed_costs[place], terms.currency_for(self._currency_of(place))
            amount = self._converted(near[place], self._currency_of(place), self._month.first_day, terms)
            is_purchase = cost.per_month is not None and (is_prepaid or purchases[currency] > 0)
            if cost.on_bill or is_purchase or 2 * (purchases[currency] + left[currency]) > amount:
                paid = min(amount, max(0, purchases[currency]))
                purchases[currency] -= paid
                left[currency] -= amount - paid
                found.append(place)
                if paid < amount and cost.on_bill is None and not is_purchase:
                    self.notes.append(
                        f"{terms.name}: the bill has about as much beyond its calls as the fixed cost `{cost.name}`, which was "
                        "taken to be on it. If it is invoiced apart, give it `on_bill: false`."
                    )
        return sorted(found)
