"""Spend as FOCUS 1.2: one row for each UTC day, model, disjoint token bucket and attribution."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from decimal import Decimal
from typing import Any, Final

from spantally.model.call import UNKNOWN, Call
from spantally.model.route import Terms
from spantally.prices import Line, Pricer, from_nanos
from spantally.prices.settings import LIST_CURRENCY
from spantally_collector.query.periods import Period, around, moment
from spantally_collector.query.source import Filter, Source
from spantally_collector.reports.totals import Row

COLUMNS: Final = (
    "BilledCost", "EffectiveCost", "ContractedCost", "ListCost", "BillingCurrency", "BillingAccountId", "BillingAccountName",
    "BillingPeriodStart", "BillingPeriodEnd", "ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeClass",
    "ChargeDescription", "ChargeFrequency", "PricingQuantity", "PricingUnit", "ConsumedQuantity", "ConsumedUnit", "ProviderName",
    "PublisherName", "InvoiceIssuerName", "InvoiceId", "ServiceCategory", "ServiceSubcategory", "ServiceName", "Tags",
    "x_Model", "x_Bucket", "x_Provenance", "x_Estimated", "x_PriceRevision",
)  # fmt: skip
MILLION: Final = 10**6


def _lines(call: Call, pricer: Pricer) -> list[Line]:
    """Its cost, in disjoint parts. A cost that is not our arithmetic is divided in the proportions of ours, or else by tokens."""
    lines, usage = pricer.explain(call), call.usage
    if not any(line.amount for line in lines):
        counts = (usage.fresh_input, usage.cache_read, usage.cache_write, usage.output) if usage else ()
        names = ("fresh_input", "cache_read", "cache_write", "output")
        lines = [Line(count, name, Decimal(0), MILLION, count, "") for name, count in zip(names, counts, strict=False) if count]
    if not lines:
        return [Line(call.requests, "requests", Decimal(0), 1, call.cost, "")] if call.cost else []
    return _scaled(lines, call.cost)


def _scaled(lines: list[Line], cost: int) -> list[Line]:
    whole = sum(line.amount for line in lines)
    if whole == cost:
        return lines
    shares = [line.amount * cost // (whole or 1) for line in lines]
    shares[-1] += cost - sum(shares)
    return [line._replace(amount=share) for line, share in zip(lines, shares, strict=True)]


def focus_rows(source: Source, where: Sequence[Filter], period: Period, tags: Sequence[str], pricer: Pricer) -> Iterator[Row]:
    since = source.first_call(period.since)
    while since is not None and since < period.until:
        day = around(since, "day", UTC)[1]
        sums: dict[tuple[Terms, str, tuple[str, ...], str, int], list[Any]] = defaultdict(lambda: [0, 0, 0])
        for call in source.calls(where, Period(since, min(day.until, period.until))):
            lines, values = _lines(call, pricer), tuple(map(call.dimension, tags))
            listed = pricer.list_cost(call) if call.terms.currency == LIST_CURRENCY else None
            list_lines = pricer.explain(call, listed=True) if listed not in (None, call.cost) else lines
            if [line.bucket for line in list_lines] != [line.bucket for line in lines]:
                list_lines = _scaled(lines, listed or 0) if lines else []
            for line, list_line in zip(lines, list_lines, strict=True):
                found = sums[call.terms, call.dimension("account"), values, line.bucket, line.per]
                found[:] = found[0] + Decimal(str(line.quantity)), found[1] + line.amount, found[2] + list_line.amount
        for (terms, account, values, bucket, per), amounts in sums.items():
            named = {name: value for name, value in zip(tags, values, strict=True) if value != UNKNOWN}
            yield _row(terms, account, named, bucket, per, amounts, day)
        since = source.first_call(day.until)


def _row(terms: Terms, account: str, tags: dict[str, str], bucket: str, per: int, amounts: list[int], day: Period) -> Row:
    quantity, cost, list_cost = amounts[0], f"{from_nanos(amounts[1]):f}", f"{from_nanos(amounts[2]):f}"
    provider, model = terms.provider or terms.route.provider or UNKNOWN, terms.route.model or UNKNOWN
    unit = "Tokens" if per == MILLION and "character" not in bucket else bucket.replace("_", " ").title()
    times = [f"{moment(at):%Y-%m-%dT%H:%M:%SZ}" for at in (*around(day.since, "month", UTC)[1], *day)]
    values = (
        cost, cost, cost, list_cost, terms.currency, account, None if account == UNKNOWN else account,
        *times, "Usage", None,
        f"{model} {bucket}", "Usage-Based", f"{Decimal(quantity) / per:f}", f"{per} {unit}" if per > 1 else unit,
        quantity, unit, provider, provider, provider, None,
        "AI and Machine Learning", "Generative AI", f"{provider} API", json.dumps(tags) if tags else None,
        model, bucket, terms.provenance, terms.estimated, terms.revision or None,
    )  # fmt: skip
    return dict(zip(COLUMNS, values, strict=True))
