"""The bills of AWS, Azure and Google Cloud, and FOCUS from anyone."""

import csv
import gzip
import json
from datetime import UTC, date

import duckdb
import pytest

from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally_collector.bills import Kind, read_bills
from spantally_collector.commands._options import Format
from spantally_collector.config.bills import Bills
from spantally_collector.query.periods import period_of
from support.bills import BEDROCK_CALLS, CLAUDE, CUR, DECEMBER, as_csv, causes, cur_row, lines, spent
from support.outside import Books

GEMINI = {"model": "gemini-2.0-flash", "provider": "gcp.gemini"}


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return Books(
        tmp_path_factory.mktemp("books"),
        *BEDROCK_CALLS,
        spent("2026-12-08T10:00", 10**6, 10**5, model="gpt-4o-2024-08-06", provider="azure.ai.openai"),  # $3.50
        spent("2026-12-16T03:00", 10**7, 10**6, **GEMINI),  # $1.40, on the 15th in California
        spent("2026-12-16T12:00", 10**5, 10**4, model="gemini-3.1-pro-preview", provider="gcp.vertex_ai"),  # $0.32
        spent("2026-12-10T12:00", 10**6, 0, "on-plan"),
        spent("2026-12-10T13:00", 10**6, 10**5, "proj_a", cached=10**5),
        prices={"estimated": [{"reason": "subscription", "when": {"account": "on-plan"}}]},
    )


def totals(result, *columns):
    return [tuple(row[column] for column in columns) for row in result["totals"]]


def legacy(row):
    cells = {name.replace("line_item_", "lineItem/").replace("_", ""): cell for name, cell in row.items()}
    return cells | {"product/ProductName": cells.pop("product")["product_name"], "product": None}


def aws_focus(row):
    return {
        "BilledCost": row["line_item_unblended_cost"], "BillingCurrency": "USD", "ChargeClass": "NULL",
        "ChargeCategory": row["line_item_line_item_type"], "ChargePeriodStart": row["line_item_usage_start_date"],
        "ChargePeriodEnd": row["line_item_usage_end_date"], "InvoiceIssuerName": "Amazon Web Services EMEA SARL",
        "ServiceName": row["product"]["product_name"], "x_UsageType": row["line_item_usage_type"],
        "PricingQuantity": row["line_item_usage_amount"], "PricingUnit": row["pricing_unit"],
    }  # fmt: skip


def parquet(folder, rows, types=""):
    (folder / "rows.json").write_text(json.dumps(rows))
    duckdb.sql(f"COPY (SELECT * {types} FROM '{folder}/rows.json') TO '{folder}/bill[1].parquet'")
    return folder / "bill[1].parquet"


CUR_TYPES = (
    "REPLACE (product::MAP(VARCHAR, VARCHAR) AS product, line_item_usage_end_date::TIMESTAMPTZ AS line_item_usage_end_date)"
)
AWS_FORMS = {
    "CUR 2.0": lambda _: as_csv(CUR),
    "in gzip": lambda _: gzip.compress(as_csv(CUR).encode()),
    "Parquet": lambda folder: parquet(folder, CUR, CUR_TYPES),
    "legacy": lambda _: as_csv(list(map(legacy, CUR))),
    "Athena": lambda _: as_csv([row | {"product": f"{{product_name={row['product']['product_name']}, a=b}}"} for row in CUR]),
    "FOCUS": lambda _: as_csv(list(map(aws_focus, CUR))),
    "with a title": lambda _: "AWS, December\n" + as_csv(CUR),
    "with a total": lambda _: as_csv(CUR) + "Total,,,,,,,,,229.535,,\r\n",
    "with mixed line ends": lambda _: as_csv(CUR).replace("\r\n", "\n", 2),
    "joined": lambda _: as_csv(CUR[:4]) + "\r\n" + as_csv(CUR[4:]),
}


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("form", AWS_FORMS)
def test_aws(reconciled, tmp_path, monkeypatch, form, is_large):
    if is_large:
        monkeypatch.setattr("spantally_collector.bills.csv_table.LARGE_BYTES", 0)
    result = reconciled(AWS_FORMS[form](tmp_path), month="2026-12")
    assert sorted(lines(result, "cause", "billed_cost", "billed_tokens"), key=str) == [
        ("agrees", "0.465", 160_000), ("agrees", "1.12", 1_100_000), ("charge without tokens", "0.25", None),
        ("credit", "-0.5", None), ("fixed cost", "180", None), ("tax", "0.2", None),
    ]  # fmt: skip
    assert totals(result, "provider", "usage", "billed_cost", "cost", "other_services") == [
        ("aws", "1.835", "181.535", "1.585", "48")
    ]


def test_the_interface_gives_each_line_its_source(tmp_path):
    (path := tmp_path / "cur.csv").write_text(as_csv(CUR))
    (bill,), _ = read_bills([path], period_of("2026-12", None, None, UTC), Bills(), Pricer(PriceSettings(), Problems()))
    nova = next(line for line in bill.lines if line.model == "nova-pro")
    assert (nova.provider, nova.account, nova.day, nova.kind) == ("aws", "111122223333", date(2026, 12, 15), Kind.usage)
    assert (nova.amount, nova.currency, nova.file, nova.line, nova.rows) == (800_000_000, "USD", str(path), 5, 2)
    assert (bill.totals(), bill.totals(Kind.other)) == ({"USD": 181_535_000_000}, {"USD": 48 * 10**9})
    assert not bill.covers_period and len(bill.gaps) == 2  # a tax for the whole month does not make it whole
    assert [(len(file.sha256), file.layout) for file in bill.files] == [(64, "aws-cur")]


def test_a_monthly_row_is_compared_with_its_month(reconciled):
    month = {f"line_item_usage_{end}_date": f"{day}:00:00Z" for end, day in DECEMBER.items()}
    result = reconciled(as_csv([row | month for row in CUR[:6]]))
    assert set(lines(result, "day", "cause")) == {("2026-12-01..2026-12-31", "agrees")}


def test_discounts_count_once_as_columns_or_as_rows(reconciled):
    usage = cur_row("Amazon Bedrock", "USE1-NovaPro-input-tokens", 1000, 10)
    discount = cur_row("Amazon Bedrock", "USE1-NovaPro-input-tokens", 0, -1, kind="EdpDiscount")
    net = usage | {"line_item_net_unblended_cost": 9}
    for rows in ([usage, discount], [net, discount], [usage | {"discount_total_discount": -1}]):
        assert totals(reconciled(as_csv(rows), status=1), "billed_cost") == [("9",)]


def test_a_row_whose_model_cannot_be_read_stays_as_money(reconciled):
    hidden = [row | {"product": {}} for row in CUR[:3]]
    assert sorted(lines(reconciled(as_csv(hidden + CUR[3:6])), "model", "billed_cost", "cause")) == [
        ("(no model)", "0.465", "agrees"),
        ("amazon.nova-pro-v1:0", "1.12", "agrees"),
    ]
    strange = cur_row("Amazon Bedrock", "USE1-Zorblax-frobs", 5, 7, "Frobs")
    assert ("(no model)", "7", "calls never seen") in lines(
        reconciled(as_csv([*CUR[:6], strange]), status=1), "model", "billed_cost", "cause"
    )


def test_another_model_at_the_same_price_does_not_agree(reconciled):
    newer = [row | {"product": {"product_name": CLAUDE.replace("4.5", "4.6")}} for row in CUR[:3]]
    assert sorted(causes(reconciled(as_csv(newer + CUR[3:6]), status=1))) == ["agrees", "calls never seen", "not on the bill"]


def azure(unit="1K", per_unit=1000, currency="USD", rate=1, **more):
    common = {"Date": "12/08/2026", "MeterCategory": "Foundry Models", "MeterSubCategory": "Azure OpenAI", "ChargeType": "Usage"}
    rows = [
        {"MeterName": "gpt-4o-0806-Inp-glbl Tokens", "Quantity": 10**6 / per_unit, "CostInBillingCurrency": 2.5 * rate},
        {"MeterName": "gpt-4o-0806-Outp-glbl Tokens", "Quantity": 10**5 / per_unit, "CostInBillingCurrency": 1 * rate},
        {"MeterName": "B1s", "MeterCategory": "Virtual Machines", "MeterSubCategory": "BS", "CostInBillingCurrency": 3 * rate},
    ]
    dollars = [dict.fromkeys(more, row["CostInBillingCurrency"] / rate) for row in rows]
    return "\ufeff" + as_csv(
        [
            common | {"UnitOfMeasure": unit, "BillingCurrency": currency} | row | usd
            for row, usd in zip(rows, dollars, strict=True)
        ]
    )


@pytest.mark.parametrize(("unit", "per_unit"), [("1K", 1000), ("1M", 10**6), ("1K", 1), ("1M", 1), ("1M", 1000), ("1K", 10**6)])
def test_azures_quantity_is_checked_by_its_price(reconciled, unit, per_unit):
    result = reconciled(azure(unit, per_unit))
    assert lines(result, "model", "day", "billed_tokens", "cause") == [("gpt-4o", "2026-12-08", 1_100_000, "agrees")]


def test_a_bill_in_another_currency(reconciled, books, tmp_path):
    assert lines(reconciled(azure(currency="JPY", rate=150, CostInUsd=True)), "cost", "currency") == [("525", "JPY")]
    result = reconciled(azure(currency="EUR", rate=0.8), status=1)
    assert lines(result, "billed_tokens", "tokens", "cause") == [(1_100_000, 1_100_000, "no exchange rate")]
    assert "Add one under prices.exchange_rates" in result["notes"][0]
    config = {"data_dir": str(books.folder / "data"), "prices": {"exchange_rates": [RATE]}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    assert lines(reconciled(azure(currency="EUR", rate=0.8), config=tmp_path / "config.yaml"), "cost", "cause") == [
        ("2.8", "agrees")
    ]


RATE = {"since": "2026-01-01", "base": "EUR", "quote": "USD", "rate": 1.25}
INPUT, OUTPUT = (f"Generate_content {kind} token count for gemini 2.0 flash text" for kind in ("input", "output"))
REPORTS = f"""Date,Service description,SKU description,Usage amount,Usage unit,List cost ($),Other savings ($),\
Unrounded subtotal ($),Subtotal ($)
2026-12-15,Gemini API,{INPUT},"10,000,000",count,1.00,-0.25,0.750000,0.75
2026-12-15,Gemini API,{OUTPUT},"1,000,000",count,0.40,0.00,0.400000,0.40
2026-12-15,Cloud Run,CPU,"1,200",second,3.45,0.00,3.450000,3.45
,,,,,,Subtotal,4.600000,4.60
,,,,,,Tax,0.460000,0.46
,,,,,,Filtered total,5.060000,5.06
"""


def test_googles_reports_have_pacific_days_and_share_their_tax(reconciled):
    result = reconciled(REPORTS, month="2026-12")
    assert lines(result, "day", "billed_cost", "cause")[0] == ("2026-12-15", "1.4", "agrees")
    assert totals(result, "provider", "credit", "tax") == [("google", "-0.25", "0.132783505")]


def test_a_reports_columns_may_be_in_any_order(reconciled):
    backwards = as_csv([dict(reversed(row.items())) for row in csv.DictReader(REPORTS.splitlines())])
    assert reconciled(backwards)["totals"] == reconciled(REPORTS)["totals"]


def test_a_report_may_have_its_days_only_in_its_name(reconciled, tmp_path):
    undated = REPORTS.replace("Date,", "Note,").replace("2026-12-15", "")
    (path := tmp_path / "My Account_Reports, 2026-12-14 — 2026-12-15.csv").write_text(undated)
    assert lines(reconciled(path), "day", "cause")[0] == ("2026-12-14..2026-12-15", "agrees")


def test_googles_dollars_may_be_australian(reconciled):
    table = f"""Invoice number,1,\nCurrency,AUD,\nCurrency exchange rate,1.5,\nTotal amount due,$2.00,
Project ID,Service description,SKU description,Credit type,Cost type,Usage start date,Usage end date,Usage amount,Usage unit,\
Unrounded Cost ($),Cost ($)
shop,Gemini API,{INPUT},,Usage,2026-12-01,2026-12-31,"10,000,000",count,1.5,1.50
shop,Gemini API,{OUTPUT},,Usage,2026-12-10,2026-12-20,"1,000,000",count,0.6,0.60
shop,Gemini API,{OUTPUT},PROMOTION,Usage,2026-12-10,2026-12-20,,,-0.1,-0.10
,,,,Total,,,,,2,2.00
"""
    result = reconciled(table, month="2026-12")
    assert lines(result, "cost", "currency", "cause") == [("2.1", "AUD", "agrees"), ("0", "AUD", "credit")]
    assert lines(reconciled(REPORTS, currency="aud", status=1), "currency", "cause")[0] == ("AUD", "no exchange rate")


def dumped(service, sku, amount, cost, hour, credits=()):
    return {
        "service": {"description": service}, "sku": {"description": sku}, "project": {"id": "shop"}, "cost": cost,
        "usage_start_time": f"2026-12-16 {hour:02}:00:00 UTC", "usage_end_time": f"2026-12-16 {hour + 1:02}:00:00 UTC",
        "currency": "USD", "usage": {"amount": amount, "unit": "requests"}, "invoice": {"month": "202701"},
        "credits": [{"name": "Free trial", "amount": credit} for credit in credits],
    }  # fmt: skip


DUMP = [
    dumped("Gemini API", INPUT, 5e6, 0.5, 3, credits=[-0.1, -0.025]),
    dumped("Gemini API", INPUT, 5e6, 0.5, 3, credits=[-0.1, -0.025]),
    dumped("Gemini API", OUTPUT, 1e6, 0.4, 3),
    dumped("Vertex AI", "Gemini 3 Pro Text Input - Predictions", 1e5, 0.2, 12),
    dumped("Vertex AI", "Gemini 3 Pro Thinking Text Output - Predictions", 1e4, 0.12, 12),
    dumped("Vertex AI", "Vector Search Index Serving e2-standard-2", 3600, 5, 12, credits=[-1]),
]


@pytest.mark.parametrize("form", ["json.gz", "parquet"])
def test_googles_table_has_two_providers_credits_and_a_name_that_lags(reconciled, tmp_path, form):
    bill = parquet(tmp_path, DUMP) if form == "parquet" else gzip.compress("\n".join(map(json.dumps, DUMP)).encode())
    result = reconciled(bill, month="2026-12")
    assert lines(result, "provider", "day", "billed_cost", "cause") == [
        ("google", "2026-12-16", "1.4", "agrees"),
        ("google", "2026-12-16", "-0.25", "credit"),
        ("google-vertex", "2026-12-16", "0.32", "agrees"),
    ]
    assert "google-vertex: The bill's `gemini-3-pro` matches the calls to `gemini-3.1-pro-preview`." in result["notes"]
    assert sum(float(row["other_services"]) for row in result["totals"]) == 4


def test_our_own_focus_export(reconciled, books):
    result = reconciled(books.run("export", "--format", "focus").stdout, month="2026-12")
    assert set(causes(result)) == {"agrees"} and len(result["lines"]) == 6


def focus(**cells):
    return {
        "BilledCost": 1, "EffectiveCost": 1, "BillingCurrency": "USD", "BillingPeriodStart": "2026-12-01T00:00:00Z",
        "ChargePeriodStart": "2026-12-16T00:00:00Z", "ChargePeriodEnd": "2026-12-17T00:00:00Z", "ChargeCategory": "Usage",
        "ChargeClass": None, "InvoiceIssuerName": "Aura Web", "ServiceCategory": "AI and Machine Learning",
        "ServiceName": "Aura API", "SkuMeter": "Input Tokens", "PricingQuantity": 10, "PricingUnit": "1000000 Tokens",
        "SkuPriceDetails": {"ModelId": "gemini-2.0-flash"},
    } | cells  # fmt: skip


def test_focus_from_an_unknown_issuer_with_a_purchase_and_corrections(reconciled):
    november = {"ChargePeriodStart": "2026-11-03T00:00:00Z", "ChargePeriodEnd": "2026-11-04T00:00:00Z"}
    bill = as_csv([
        focus(),
        focus(SkuMeter="Output Tokens", PricingQuantity=1, BilledCost=0, EffectiveCost=0.4),
        focus(ChargeCategory="Purchase", BilledCost=100, EffectiveCost=0, ChargePeriodEnd="2027-12-16T00:00:00Z"),
        focus(ChargeClass="Correction", BilledCost=-3, **november),
        focus(ChargeClass="Correction", BilledCost=-5, BillingPeriodStart="2027-01-01T00:00:00Z"),
        focus(ChargeCategory="Tax", BilledCost=20, SkuMeter=None, SkuPriceDetails=None, PricingUnit=None),
    ])  # fmt: skip
    result = reconciled(bill, month="2026-12")
    assert lines(result, "billed_cost", "cause") == [
        ("1.4", "agrees"),
        ("-3", "correction"),
        ("100", "fixed cost"),
        ("20", "tax"),
    ]
    assert totals(result, "provider", "billed_cost") == [("aura web", "118")]


def test_each_issuer_in_one_file_keeps_its_own_tax(tmp_path):
    bare = {"SkuMeter": None, "SkuPriceDetails": None, "ServiceCategory": "Other"}
    rows = [
        focus(
            **bare, InvoiceIssuerName="Anthropic, PBC", ServiceName="Claude API", ChargeDescription="Input for Claude Opus 4.5"
        ),
        focus(**bare, InvoiceIssuerName="Anthropic, PBC", ServiceName="Team plan", ChargeCategory="Purchase", BilledCost=30),
        focus(**bare, InvoiceIssuerName="Microsoft", ServiceName="Virtual Machines", BilledCost=5),
        focus(**bare, InvoiceIssuerName="Microsoft", ServiceName="Tax", ChargeCategory="Tax", BilledCost=2),
    ]
    (path := tmp_path / "focus.csv").write_text(as_csv(rows))
    bills, _ = read_bills([path], period_of("2026-12", None, None, UTC), Bills(), Pricer(PriceSettings(), Problems()))
    assert [(bill.provider, line.kind, line.model, line.amount / 10**9) for bill in bills for line in bill.lines] == [
        ("anthropic", "usage", "claude-opus-4.5", 1),
        ("anthropic", "fixed", None, 30),
        ("azure", "other", None, 5),
        ("azure", "other", None, 2),
    ]


def test_several_providers_in_one_command(reconciled):
    text = reconciled(as_csv(CUR), azure(), REPORTS, month="2026-12", format=Format.table)
    assert "Lines that agree within 1%: 4 of 4." in text and "181.54" in text and "other services" in text
    assert set(lines(reconciled(as_csv(CUR), azure(), where=["provider=azure.ai.openai"]), "provider")) == {("azure",)}
