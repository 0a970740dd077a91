"""Turns a month's calls and its terms into exact amounts, in billionths. Those on a bill add up to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from spantally.prices import Pricer
from spantally.prices.patterns import literals
from spantally_collector.config.statements import FixedCost, Sharing
from spantally_collector.query.selling import PriceList, at_rates, marked_up
from spantally_collector.query.subtotals import Subtotal
from spantally_collector.statements.coverage import BillFinder, covered_by_fixed_costs
from spantally_collector.statements.fixed_costs import FixedCosts
from spantally_collector.statements.model import FIXED, SHARED, UNALLOCATED, UNEXPLAINED, USAGE, BillTerms, Month, Terms
from spantally_collector.statements.rounding import divide

NOT_ON_THE_BILL: Final = "not on the bill"


class Payer(NamedTuple):
    values: tuple[str, ...]  # of the statement's dimensions
    provider: str


class Key(NamedTuple):
    bill: str | None
    currency: str
    kind: str
    description: str
    payer: Payer


@dataclass(slots=True)
class Figures:
    amount: int = 0
    price: int = 0
    calls: int = 0
    tokens: int = 0


Allocation = dict[Key, Figures]


def allocate(usage: Sequence[Subtotal], terms: Terms, month: Month, pricer: Pricer) -> Allocation:
    return _Allocator(terms, month, pricer).allocate(usage)


class _Allocator:
    def __init__(self, terms: Terms, month: Month, pricer: Pricer) -> None:
        self._terms, self._month, self._pricer = terms, month, pricer
        self._prices, self._bills = PriceList(terms.selling, pricer), BillFinder(terms.bills)
        self._billed_providers = {provider for bill in terms.bills for provider in bill.providers or ()}
        self._allocation: Allocation = defaultdict(Figures)
        # For each bill and currency: what each payer has on it, and whether that is passed on at cost.
        self._stakes: dict[tuple[str, str], dict[tuple[Payer, bool], Figures]] = defaultdict(lambda: defaultdict(Figures))

    def allocate(self, usage: Sequence[Subtotal]) -> Allocation:
        terms = self._terms
        covered = covered_by_fixed_costs(usage, terms, self._pricer)
        for part in covered.metered:
            self._add_usage(part, is_replaced=False)
        for part in covered.replaced:
            self._add_usage(part, is_replaced=True)
        fixed_costs = FixedCosts(self._month, terms.by, self._pricer)
        for place, (cost, calls) in enumerate(zip(terms.fixed_costs, covered.by_fixed_cost, strict=True)):
            bill = next((bill for bill in terms.bills if place in bill.fixed_costs), None)
            for share in fixed_costs.shares(cost, calls):
                self._add_fixed(cost, bill, *share)
        for bill in terms.bills:
            for currency in bill.currencies:
                self._add_rest_of_bill(bill, currency)
        return dict(self._allocation)

    def _payer(self, part: Subtotal) -> Payer:
        return Payer(tuple([part.labels[name] for name in self._terms.by]), part.labels["provider"])

    def _nobody(self, provider: str) -> Payer:
        return Payer(tuple([provider if name == "provider" else UNALLOCATED for name in self._terms.by]), provider)

    def _add(self, key: Key, amount: int, price: int) -> Figures:
        figures = self._allocation[key]
        figures.amount += amount
        figures.price += price
        return figures

    def _described(self, description: str, bill: BillTerms | None, payer: Payer) -> str:
        if bill is None and payer.provider in self._billed_providers:
            return f"{description}, {NOT_ON_THE_BILL}" if description else NOT_ON_THE_BILL
        return description

    def _add_usage(self, part: Subtotal, is_replaced: bool) -> None:
        terms, sums, selling = self._terms, part.sums, self._prices.price_for(part.labels, part.day)
        has_rates = selling is not None and selling.markup_percent is None
        if is_replaced and not has_rates:
            return
        # An unpriced call is estimated too, but the bill has it.
        bill = None if part.is_estimated and sums.cost else self._bills.bill_of(part.labels)
        currency, payer = bill.currency_for(part.currency) if bill else part.currency, self._payer(part)
        amount = 0 if is_replaced else terms.convert(sums.cost, part.currency, currency, part.day, bill)
        price = marked_up(selling, amount)
        if selling and has_rates:
            price = terms.convert(at_rates(selling, sums), selling.currency or terms.currency, currency, part.day, bill)
        figures = self._add(
            Key(bill.name if bill else None, currency, USAGE, self._described("", bill, payer), payer), amount, price
        )
        figures.calls += sums.calls
        figures.tokens += sums.tokens
        if bill:
            stake = self._stakes[bill.name, currency][payer, selling is None]
            stake.amount += amount
            stake.tokens += sums.tokens

    def _add_fixed(self, cost: FixedCost, bill: BillTerms | None, part: Subtotal | None, description: str, amount: int) -> None:
        own = cost.currency or self._terms.currency
        currency = bill.currency_for(own) if bill else own
        amount = self._terms.convert(amount, own, currency, self._month.first_day, bill)
        if part:
            selling = self._prices.price_for(part.labels, part.day)
            payer, price, is_at_cost = self._payer(part), marked_up(selling, amount), selling is None
        else:
            named = literals(cost.when.get("provider", []))
            provider = bill.name if bill else named[0] if len(named) == 1 else UNALLOCATED
            payer, price, is_at_cost = self._nobody(provider), 0, False
        self._add(
            Key(bill.name if bill else None, currency, FIXED, self._described(description, bill, payer), payer), amount, price
        )
        if bill:
            self._stakes[bill.name, currency][payer, is_at_cost].amount += amount

    def _add_rest_of_bill(self, bill: BillTerms, currency: str) -> None:
        def so_far(*kinds: str) -> int:
            on_bill = (bill.name, currency)
            return sum(found.amount for key, found in self._allocation.items() if key[:2] == on_bill and key.kind in kinds)

        charges = [charge for charge in bill.charges if charge.currency == currency]
        fixed, configured = [charge for charge in charges if charge.kind == FIXED], so_far(FIXED)
        if not configured:
            for charge in fixed:
                self._share(bill, currency, FIXED, charge.description, charge.amount, self._terms.shared)
        elif (beyond := bill.total(FIXED, currency) - configured) > 0:
            self._share(bill, currency, FIXED, "other fixed charges", beyond, self._terms.shared)
        for charge in charges:
            if charge.kind not in (USAGE, FIXED):
                self._share(bill, currency, SHARED, charge.kind, charge.amount, self._terms.shared)
        gap = sum(charge.amount for charge in charges) - so_far(USAGE, FIXED, SHARED)
        self._share(bill, currency, UNEXPLAINED, "", gap, self._terms.unexplained)

    def _share(self, bill: BillTerms, currency: str, kind: str, description: str, amount: int, sharing: Sharing) -> None:
        """A customer with a selling price pays none of it, so it comes out of the margin."""
        stakes = sorted(self._stakes[bill.name, currency].items(), key=lambda item: item[0]) if sharing == "spread" else []
        weights = [max(0, stake.amount) for _, stake in stakes]
        weights = weights if any(weights) else [max(0, stake.tokens) for _, stake in stakes]
        if not any(weights):
            self._add(Key(bill.name, currency, kind, description, self._nobody(bill.name)), amount, 0)
            return
        for ((payer, is_at_cost), _), share in zip(stakes, divide(amount, weights), strict=True):
            self._add(Key(bill.name, currency, kind, description, payer), share, share if is_at_cost else 0)
