"""A statement as FOCUS 1.2: one row for each line. An adjustment is a correction, charged to the month that it is for."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Final

from spantally.model.call import UNKNOWN
from spantally.model.money import ISO_CURRENCIES
from spantally_collector.errors import UserError
from spantally_collector.query.periods import moment
from spantally_collector.reports.formats import Amount
from spantally_collector.statements.books import month_named
from spantally_collector.statements.model import ADJUSTMENT, ALL, FIXED, SHARED, UNALLOCATED, USAGE, Line, Statement
from spantally_collector.statements.rows import Row, amount_text

COLUMNS: Final = (
    "BilledCost", "EffectiveCost", "ContractedCost", "ListCost", "BillingCurrency", "BillingAccountId", "BillingAccountName",
    "BillingPeriodStart", "BillingPeriodEnd", "ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeClass",
    "ChargeDescription", "ChargeFrequency", "PricingQuantity", "PricingUnit", "ConsumedQuantity", "ConsumedUnit", "ProviderName",
    "PublisherName", "InvoiceIssuerName", "InvoiceId", "ServiceCategory", "ServiceSubcategory", "ServiceName", "Tags",
    "x_Kind", "x_Reason", "x_Provider",
)  # fmt: skip
_NO_VALUE: Final = (UNKNOWN, UNALLOCATED, ALL)


def _time(at: int) -> str:
    return f"{moment(at):%Y-%m-%dT%H:%M:%SZ}"


def _category(line: Line) -> str:
    if line.kind == SHARED:
        return {"tax": "Tax", "credit": "Credit"}.get(line.description, "Adjustment")
    return {USAGE: "Usage", FIXED: "Purchase"}.get(line.kind, "Adjustment")


def focus_rows(statement: Statement) -> Iterator[Row]:
    if units := sorted({line.currency for line in statement.lines} - ISO_CURRENCIES):
        raise UserError(f"FOCUS has only national currencies, and this statement has amounts in {units[0]}. Use --format csv.")
    lines = sorted(statement.lines, key=lambda line: (line.for_month or "", *line.labels.values(), line.kind, line.description))
    return (_row(line, statement) for line in lines)


def _row(line: Line, statement: Statement) -> Row:
    billed = statement.month.period
    charged = month_named(line.for_month).period if line.for_month else billed
    named = line.bill or line.labels["provider"]
    provider = "spantally" if named in _NO_VALUE else named  # FOCUS allows neither a null nor a placeholder
    tags = {name: line.labels[name] for name in statement.by if line.labels[name] not in _NO_VALUE}
    is_usage, is_purchase = line.kind == USAGE, line.kind == FIXED and not line.for_month
    return {
        **dict.fromkeys(COLUMNS[:4], amount_text(line.amount, line.currency)),
        "BillingCurrency": line.currency,
        "BillingAccountId": provider,
        "BillingAccountName": provider,
        "BillingPeriodStart": _time(billed.since),
        "BillingPeriodEnd": _time(billed.until),
        "ChargePeriodStart": _time(charged.since),
        "ChargePeriodEnd": _time(charged.until),
        "ChargeCategory": _category(line),
        "ChargeClass": "Correction" if line.for_month else None,
        "ChargeDescription": line.description or line.kind,
        "ChargeFrequency": {USAGE: "Usage-Based", FIXED: "Recurring"}.get(line.kind, "One-Time"),
        "PricingQuantity": Amount(f"{Decimal(line.tokens).scaleb(-6):f}") if is_usage else Amount(1) if is_purchase else None,
        "PricingUnit": "1000000 Tokens" if is_usage else "Units" if is_purchase else None,
        "ConsumedQuantity": Amount(line.tokens) if is_usage else None,
        "ConsumedUnit": "Tokens" if is_usage else None,
        "ProviderName": provider,
        "PublisherName": provider,
        "InvoiceIssuerName": provider,
        "InvoiceId": None,
        "ServiceCategory": "AI and Machine Learning",
        "ServiceSubcategory": "Generative AI",
        "ServiceName": f"{provider} API",
        "Tags": json.dumps(tags) if tags else None,
        "x_Kind": ADJUSTMENT if line.for_month else line.kind,
        "x_Reason": line.reason,
        "x_Provider": None if named in _NO_VALUE else named,
    }
