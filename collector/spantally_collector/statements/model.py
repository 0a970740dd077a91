"""What a statement is made of. Closed months store these, so a change needs a migration."""

from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from typing import Final, NamedTuple

from msgspec import Struct

from spantally.model.money import ExchangeRate, NoExchangeRate, convert
from spantally_collector.config.section import Section
from spantally_collector.config.statements import FixedCost, SellingPrice, Sharing
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period, day_of
from spantally_collector.store.statements import Closing

USAGE: Final = "usage"
FIXED: Final = "fixed"
SHARED: Final = "shared"
UNEXPLAINED: Final = "unexplained"
ADJUSTMENT: Final = "adjustment"
KINDS: Final = (USAGE, FIXED, SHARED, UNEXPLAINED, ADJUSTMENT)

# In place of a dimension's value.
UNALLOCATED: Final = "(unallocated)"  # money that is nobody's
ALL: Final = "(all)"  # in an adjustment for a month that was closed without this dimension
# The dimensions that say which bill a call is on.
BILLED_BY: Final = ("provider", "account", "model", "canonical_model")


class Month(NamedTuple):
    name: str
    period: Period

    @property
    def first_day(self) -> date:
        return day_of(self.period.since)

    @property
    def next_first_day(self) -> date:
        return day_of(self.period.until)


class Charge(Section):
    """A bill's total of one kind, in billionths."""

    kind: str  # a `bills.Kind`
    description: str
    currency: str
    amount: int


class BillTerms(Section):
    name: str  # its provider
    charges: list[Charge]
    currencies: list[str]  # calls in any other are converted to the first
    providers: list[str] | None  # whose calls are on it; None for those of all that have no bill of their own
    left_out: list[dict[str, str]] = []  # the labels of these providers' calls that are not
    rates: dict[str, tuple[int, int]] = {}  # from other currencies to its first, as fractions
    fixed_costs: list[int] = []  # the places, in the terms' list, of those that are on it

    def total(self, kind: str, currency: str) -> int:
        return sum(charge.amount for charge in self.charges if (charge.kind, charge.currency) == (kind, currency))

    def currency_for(self, currency: str) -> str:
        return currency if currency in self.currencies else self.currencies[0]


class Terms(Section):
    """All that decides a month's statement, apart from its calls."""

    by: list[str]
    shared: Sharing
    unexplained: Sharing
    currency: str  # of fixed costs and rate cards that name none
    fixed_costs: list[FixedCost]
    selling: list[SellingPrice]
    exchange_rates: list[ExchangeRate]
    bills: list[BillTerms] = []

    def convert(self, amount: int, source: str, target: str, day: date, bill: BillTerms | None = None) -> int:
        if source == target:
            return amount
        if bill and target == bill.currencies[0] and source in bill.rates:
            return round(amount * Fraction(*bill.rates[source]))
        try:
            return convert(self.exchange_rates, amount, source, target, day).amount
        except NoExchangeRate as error:
            raise UserError(f"There is {error}") from None


class Line(Struct, array_like=True, gc=False):
    """A row of a statement, or its part for one provider. Money is in the currency's minor unit."""

    labels: dict[str, str]  # the statement's dimensions, and the provider
    kind: str  # for an adjustment, that of the line that it corrects
    description: str
    bill: str | None
    currency: str
    amount: int
    price: int
    calls: int
    tokens: int
    for_month: str | None = None
    reason: str | None = None


class BilledLine(Struct, array_like=True, gc=False):
    """A file's rows for one meter and day. The amount is in billionths."""

    bill: str
    file: str
    line: int  # of the first row
    kind: str
    description: str
    model: str | None  # as the ledger names it, if it does
    day: date | None
    currency: str
    amount: int


@dataclass
class Statement:
    month: Month
    by: list[str]
    lines: list[Line]
    has_prices: bool
    closing: Closing | None = None
    notes: list[str] = field(default_factory=list)
    shows_cost: bool = True
