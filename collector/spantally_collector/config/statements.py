"""What a statement has beside the ledger's calls: fixed costs, selling prices, and how a bill's other charges are shared."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from spantally.model.money import currency_code
from spantally_collector.config.section import Section

Money = Annotated[Decimal, Field(ge=0, le=10**12)]
Currency = Annotated[str, AfterValidator(currency_code)]
Sharing = Literal["spread", "apart"]
# What a condition may name beside the configured dimensions.
OF_THE_ROUTE = ("canonical_model", "model_family", "requested_model", "server", "tier", "emitter")


class CallRule(Section):
    """It holds for the calls that match `when`, from the UTC day `since` to the day before `until`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a tenant's id may be a number

    when: dict[str, str | Annotated[list[str], Field(min_length=1)]] = {}
    since: date | None = None
    until: date | None = None
    currency: Currency | None = None

    @model_validator(mode="after")
    def _check_days(self) -> Self:
        if self.since and self.until and self.until <= self.since:
            raise ValueError("until is the first day without it, so it must be after since")
        return self

    def holds_on(self, day: date) -> bool:
        return (self.since or date.min) <= day < (self.until or date.max)


class FixedCost(CallRule):
    name: Annotated[str, Field(min_length=1)]
    per_month: Money | None = None
    per_seat: Money | None = None  # for a month
    seats: Annotated[int, Field(ge=0, le=10**9)] | None = None
    seat_of: str = "user"
    spread_by: Literal["tokens", "list_cost", "calls", "evenly"] = "tokens"
    capacity: Annotated[Decimal, Field(gt=0, le=10**18)] | None = None  # for a month, in the unit of `spread_by`
    replaces_calls: bool = True
    on_bill: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.per_month is None) == (self.per_seat is None):
            raise ValueError("give either per_month or per_seat")
        if self.seats is not None and self.per_seat is None:
            raise ValueError("seats needs per_seat, the price of one for a month")
        if self.capacity and (self.per_seat is not None or self.spread_by == "evenly"):
            raise ValueError("capacity needs per_month, and spread_by: tokens, calls or list_cost")
        return self


class SellingRates(Section):
    """The price of a million tokens. The cache's tokens are sold as input, unless they have a rate."""

    input: Money
    output: Money
    cache_read: Money | None = None
    cache_write: Money | None = None


class SellingPrice(CallRule):
    markup_percent: Annotated[Decimal, Field(ge=-100, le=100_000)] | None = None
    per_million: SellingRates | None = None
    per_call: Money | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.markup_percent is None) == (self.per_million is None and self.per_call is None):
            raise ValueError("give either markup_percent, or rates under per_million or per_call")
        if self.markup_percent is not None and self.currency:
            raise ValueError("a markup is in the currency of the cost: give rates, or no currency")
        return self


class Statements(Section):
    by: list[str] = ["tenant"]
    shared: Sharing = "spread"
    unexplained: Sharing = "apart"
