"""Builds bills in the providers' layouts, and the calls that they are for."""

import csv
import io
import json

from support.telemetry import at, call

SONNET = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"


def spent(time, tokens_in, tokens_out=0, account=None, **options):
    name = (time, tokens_in, options)
    return call(name, None, tokens_in, {"account.id": account}, out=tokens_out, trace=name, start=at(time), **options)


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: json.dumps(cell) if isinstance(cell, dict) else cell for name, cell in row.items()} for row in rows)
    return text.getvalue()


def lines(result, *columns):
    return [tuple(line[column] for column in columns) for line in result["lines"]]


def causes(result):
    return [line["cause"] for line in result["lines"]]


def cur_row(product, usage_type, quantity, cost, unit="1K tokens", kind="Usage", start="2026-12-15T10", end="2026-12-15T11"):
    return {
        "bill_billing_period_start_date": "2026-12-01T00:00:00.000Z",
        "line_item_usage_account_id": "111122223333",
        "line_item_line_item_type": kind,
        "line_item_usage_start_date": f"{start}:00:00.000Z",
        "line_item_usage_end_date": f"{end}:00:00.000Z",
        "line_item_product_code": "cu0p5xyz" if "Edition" in product else product.replace(" ", ""),
        "line_item_usage_type": usage_type,
        "line_item_usage_amount": quantity,
        "line_item_currency_code": "USD",
        "line_item_unblended_cost": cost,
        "pricing_unit": unit,
        "product": {"product_name": product, "region": "us-east-1"},
    }


CLAUDE = "Claude Sonnet 4.5 (Amazon Bedrock Edition)"
DECEMBER = {"start": "2026-12-01T00", "end": "2027-01-01T00"}
BEDROCK_CALLS = [
    spent("2026-12-15T10:10", 150_000, 10_000, cached=50_000, model=SONNET, provider="aws.bedrock"),  # $0.465
    spent("2026-12-15T10:20", 10**6, 10**5, model="amazon.nova-pro-v1:0", provider="aws.bedrock"),  # $1.12
]
CUR = [
    cur_row(CLAUDE, "USE1-MP:USE1_InputTokenCount_Global-Units", 0.1, 0.3, "Units"),
    cur_row(CLAUDE, "USE1-MP:USE1_CacheReadInputTokenCount_Global-Units", 0.05, 0.015, "Units"),
    cur_row(CLAUDE, "USE1-MP:USE1_output_tokens_global_standard-Units", 0.01, 0.15, "Units"),
    cur_row("Amazon Bedrock", "USE1-NovaPro-input-tokens", 600, 0.48),
    cur_row("Amazon Bedrock", "USE1-NovaPro-input-tokens", 400, 0.32),
    cur_row("Amazon Bedrock", "USE1-NovaPro-output-tokens", 100, 0.32),
    cur_row("Amazon Bedrock", "USE1-Guardrail-ContentPolicyUnitsConsumed", 10, 0.25, "TextUnit"),
    cur_row(CLAUDE, "USE1-MP:USE1_Reserved_1Month_InputTPM_Global-Units", 1, 180, "1M TPM Hour"),
    cur_row("Amazon Bedrock", "USE1-NovaPro-input-tokens", 0, -0.5, kind="Credit"),
    cur_row("Amazon Bedrock", "", 1, 0.2, "", kind="Tax", **DECEMBER),
    cur_row("Amazon Elastic Compute Cloud", "BoxUsage:m5.large", 24, 40, "Hrs"),
    cur_row("Amazon Elastic Compute Cloud", "", 1, 8, "", kind="Tax", **DECEMBER),
]
