"""FOCUS as its specification has it, and an export whose reader is slow."""

import csv
import io
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from spantally_collector.reports.makers import maker_of
from support.outside import Books
from support.telemetry import call, joined

NEVER_NULL = (
    "BilledCost", "EffectiveCost", "ContractedCost", "ListCost", "BillingCurrency", "BillingAccountId", "BillingPeriodStart",
    "BillingPeriodEnd", "ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeFrequency", "PricingQuantity",
    "PricingUnit", "ConsumedQuantity", "ConsumedUnit", "ProviderName", "PublisherName", "InvoiceIssuerName", "ServiceCategory",
    "ServiceSubcategory", "ServiceName", "PricingCurrency", "PricingCurrencyEffectiveCost",
)  # fmt: skip
PRICES = {
    "estimated": [{"reason": "subscription", "when": {"account": "on-plan"}}],
    "cards": [{"name": "own", "when": {"model": "house"}, "currency": "CREDITS", "per_million": {"input": 300, "output": 1}}],
}


def spent(name, attributes=None, **options):
    return call(name, None, 10**5, {"tenant.id": name, **(attributes or {})}, out=0, trace=name, **options)


def focus(books):
    done = books.run("export", "--format", "focus", "--by", "tenant")
    return {row["Tags"].split('"')[3]: row for row in csv.DictReader(io.StringIO(done.stdout))}, done.stderr


def test_focus_follows_the_specification(tmp_path):
    books = Books(
        tmp_path,
        spent("plan", {"account.id": "on-plan"}),
        spent("bedrock", model="global.anthropic.claude-sonnet-4-5-20250929-v1:0", provider="aws.bedrock"),
        spent("credits", model="house", provider="own"),
        spent("nameless", model=None, provider=None),
        prices=PRICES,
    )
    rows, notes = focus(books)

    def cells(name, *columns):
        return [rows[name][column] for column in columns]

    assert len(rows) == 4 and all(row[column] for row in rows.values() for column in NEVER_NULL)
    assert not any("unknown" in cell.lower() for row in rows.values() for cell in row.values())
    assert cells("plan", "BilledCost", "EffectiveCost", "ListCost", "SubAccountId") == ["0", "0", "0.25", "on-plan"]
    assert cells("bedrock", "BilledCost", "ProviderName", "PublisherName", "SubAccountId") == ["0.3", "aws", "anthropic", ""]
    money = ("BilledCost", "BillingCurrency", "PricingCurrencyEffectiveCost", "PricingCurrency")
    assert cells("credits", *money) == ["0", "USD", "30", "CREDITS"] and "a rate between CREDITS and USD" in notes

    books.configure(
        prices=PRICES | {"exchange_rates": [{"since": "2026-01-01", "base": "CREDITS", "quote": "USD", "rate": 0.01}]}
    )
    rows, notes = focus(books)
    assert (cells("credits", *money), notes) == (["0.3", "USD", "30", "CREDITS"], "")


@pytest.mark.parametrize(
    ("model", "maker"),
    [
        ("us.meta.llama3-3-70b-instruct-v1:0", "meta"),
        ("deepseek-r1-distill-llama-70b", "deepseek"),
        ("openai.gpt-oss-120b-1:0", "openai"),
        ("o3-mini", "openai"),
        ("amazon.nova-pro-v1:0", "aws"),
        ("claude-opus-4@20250514", "anthropic"),
        ("solo3-house", None),
    ],
)
def test_the_publisher_is_the_models_maker(model, maker):
    assert maker_of(model) == maker


def test_a_paused_reader_does_not_hold_the_ledger_open(tmp_path):
    books = Books(tmp_path, joined(*(call(number, trace=number) for number in range(1, 1500))))
    command = [sys.executable, "-m", "spantally_collector", "export", "--config", books.config_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as export:
        export.stdout.readline()
        with closing(sqlite3.connect(tmp_path / "data" / "spantally.db", isolation_level=None, timeout=1)) as writer:
            writer.execute("CREATE TABLE written_meanwhile (a)")
            is_blocked, _, _ = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        assert export.poll() is None and not is_blocked
        assert len(export.stdout.readlines()) == 1499
