"""Spend as FOCUS 1.2: one row for each UTC day, model, disjoint token bucket and attribution."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from decimal import Decimal
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN, Call
from spantally.model.money import ISO_CURRENCIES
from spantally.model.route import Terms
from spantally.prices import Line, NoExchangeRate, Pricer, from_nanos
from spantally.prices.settings import LIST_CURRENCY
from spantally_collector.query.periods import Period, around, moment
from spantally_collector.query.source import Filter, Source
from spantally_collector.reports.formats import Amount
from spantally_collector.reports.makers import maker_of
from spantally_collector.reports.totals import Row

COLUMNS: Final = (
    "BilledCost", "EffectiveCost", "ContractedCost", "ListCost", "BillingCurrency", "BillingAccountId", "BillingAccountName",
    "BillingPeriodStart", "BillingPeriodEnd", "ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeClass",
    "ChargeDescription", "ChargeFrequency", "PricingQuantity", "PricingUnit", "ConsumedQuantity", "ConsumedUnit", "ProviderName",
    "PublisherName", "InvoiceIssuerName", "InvoiceId", "ServiceCategory", "ServiceSubcategory", "ServiceName", "Tags",
    "SubAccountId", "SubAccountName", "PricingCurrency", "PricingCurrencyEffectiveCost",
    "x_Model", "x_Bucket", "x_Provenance", "x_Estimated", "x_PriceRevision", "x_Provider",
)  # fmt: skip
MILLION: Final = 10**6


class _Group(NamedTuple):
    """What the calls of one row have in common."""

    terms: Terms
    provider: str
    account: str
    tags: tuple[str, ...]
    bucket: str
    per: int


@dataclass
class _Sums:
    quantity: Decimal = Decimal(0)
    cost: int = 0
    list_cost: int = 0


def _scaled(lines: list[Line], cost: int) -> list[Line]:
    whole = sum(line.amount for line in lines)
    if whole == cost or not lines:
        return lines
    shares = [line.amount * cost // (whole or 1) for line in lines]
    shares[-1] += cost - sum(shares)
    return [line._replace(amount=share) for line, share in zip(lines, shares, strict=True)]


def _provider(call: Call) -> str:
    """FOCUS allows neither a null nor a placeholder here, so the nearest thing to a provider that the call names stands in."""
    names = (call.dimension("provider"), call.terms.route.server, maker_of(call.dimension("model")), call.dimension("service"))
    return next((name for name in names if name and name != UNKNOWN), call.emitters or "spantally")


def _time(at: int) -> str:
    return f"{moment(at):%Y-%m-%dT%H:%M:%SZ}"


def _amount(nanos: int) -> Amount:
    return Amount(f"{from_nanos(nanos):f}")


class FocusExport:
    def __init__(self, tags: Sequence[str], pricer: Pricer) -> None:
        self._tags, self._pricer = tags, pricer
        self._national = pricer.settings.currency if pricer.settings.currency in ISO_CURRENCIES else LIST_CURRENCY
        self._without_rate: set[str] = set()

    def rows(self, source: Source, where: Sequence[Filter], period: Period) -> Iterator[Row]:
        """A day at a time, which bounds the memory."""
        since = source.first_call(period.since)
        while since is not None and since < period.until:
            day = around(since, "day", UTC)[1]
            groups: dict[_Group, _Sums] = defaultdict(_Sums)
            for call in source.calls(where, Period(since, min(day.until, period.until))):
                self._add(call, groups)
            yield from (self._row(group, sums, day) for group, sums in groups.items())
            since = source.first_call(day.until)

    def notes(self) -> list[str]:
        return [
            f"Costs in {unit} are only in PricingCurrencyEffectiveCost, since FOCUS bills in national currencies. "
            f"To convert them, add a rate between {unit} and {self._national} under prices.exchange_rates."
            for unit in sorted(self._without_rate)
        ]

    def _add(self, call: Call, groups: dict[_Group, _Sums]) -> None:
        lines = self._lines(call)
        shared = (call.terms, _provider(call), call.dimension("account"), tuple(map(call.dimension, self._tags)))
        for line, listed in zip(lines, self._list_lines(call, lines), strict=True):
            sums = groups[_Group(*shared, line.bucket, line.per)]
            sums.quantity += Decimal(str(line.quantity))
            sums.cost += line.amount
            sums.list_cost += listed.amount

    def _lines(self, call: Call) -> list[Line]:
        """Its cost by bucket. A reported cost is one sum, so it is split as our own figure is, or else by tokens."""
        lines, usage = self._pricer.explain(call), call.usage
        if not any(line.amount for line in lines):
            counts = (usage.fresh_input, usage.cache_read, usage.cache_write, usage.output) if usage else ()
            buckets = zip(("fresh_input", "cache_read", "cache_write", "output"), counts, strict=False)
            lines = [Line(count, name, Decimal(0), MILLION, count, "") for name, count in buckets if count]
        if not lines and call.cost:
            return [Line(call.requests, "requests", Decimal(0), 1, call.cost, "")]
        return _scaled(lines, call.cost)

    def _list_lines(self, call: Call, lines: list[Line]) -> list[Line]:
        """The same buckets at list prices. Without one, the cost stands in."""
        list_cost = self._pricer.list_cost(call) if call.terms.currency == LIST_CURRENCY else None
        if list_cost is None or list_cost == call.cost:
            return lines
        listed = self._pricer.explain(call, listed=True)
        return listed if [line.bucket for line in listed] == [line.bucket for line in lines] else _scaled(lines, list_cost)

    def _in_national_currency(self, nanos: int, currency: str, day: Period) -> int:
        if currency in ISO_CURRENCIES:
            return nanos
        try:
            return self._pricer.settings.convert(nanos, currency, self._national, moment(day.since).date()).amount
        except NoExchangeRate:
            self._without_rate.add(currency)
            return 0

    def _row(self, group: _Group, sums: _Sums, day: Period) -> Row:
        terms, model, month = group.terms, group.terms.route.model, around(day.since, "month", UTC)[1]
        cost, list_cost = (self._in_national_currency(nanos, terms.currency, day) for nanos in (sums.cost, sums.list_cost))
        billed = 0 if terms.estimated else cost  # no invoice has a call that is self-hosted or on a subscription
        account = None if group.account == UNKNOWN else group.account
        tags = {name: value for name, value in zip(self._tags, group.tags, strict=True) if value != UNKNOWN}
        is_tokens = group.per == MILLION and "character" not in group.bucket
        unit = "Tokens" if is_tokens else group.bucket.replace("_", " ").title()
        return {
            "BilledCost": _amount(billed),
            "EffectiveCost": _amount(billed),
            "ContractedCost": _amount(cost),
            "ListCost": _amount(list_cost),
            "BillingCurrency": terms.currency if terms.currency in ISO_CURRENCIES else self._national,
            "BillingAccountId": account or group.provider,
            "BillingAccountName": account or group.provider,
            "BillingPeriodStart": _time(month.since),
            "BillingPeriodEnd": _time(month.until),
            "ChargePeriodStart": _time(day.since),
            "ChargePeriodEnd": _time(day.until),
            "ChargeCategory": "Usage",
            "ChargeClass": None,
            "ChargeDescription": f"{model} {group.bucket}" if model else group.bucket,
            "ChargeFrequency": "Usage-Based",
            "PricingQuantity": Amount(f"{sums.quantity / group.per:f}"),
            "PricingUnit": f"{group.per} {unit}" if group.per > 1 else unit,
            "ConsumedQuantity": Amount(f"{sums.quantity:f}"),
            "ConsumedUnit": unit,
            "ProviderName": group.provider,
            "PublisherName": maker_of(f"{terms.model} {model}") or group.provider,
            "InvoiceIssuerName": group.provider,
            "InvoiceId": None,
            "ServiceCategory": "AI and Machine Learning",
            "ServiceSubcategory": "Generative AI",
            "ServiceName": f"{group.provider} API",
            "Tags": json.dumps(tags) if tags else None,
            "SubAccountId": account,
            "SubAccountName": account,
            "PricingCurrency": terms.currency,
            "PricingCurrencyEffectiveCost": _amount(0 if terms.estimated else sums.cost),
            "x_Model": model,
            "x_Bucket": group.bucket,
            "x_Provenance": terms.provenance,
            "x_Estimated": terms.estimated,
            "x_PriceRevision": terms.revision or None,
            "x_Provider": terms.provider or terms.route.provider,
        }
