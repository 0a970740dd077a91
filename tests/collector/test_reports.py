"""report, explain, export, reprice, status and check, through the command line."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from support.outside import Books, spantally
from support.telemetry import at, call, trace_id

FORMULA = '=HYPERLINK("x")\x1b[31m'
EUROS = {"gen_ai.usage.cost.amount": 2.0, "gen_ai.usage.cost.currency": "EUR"}
RATES = [{"since": day, "base": "EUR", "quote": "USD", "rate": rate} for day, rate in (("2026-11-01", 1.1), ("2026-12-10", 1.2))]


def spent(name, tenant, time, tokens=10**6, more=None, **options):
    labels = {"tenant.id": tenant, "user.id": f"user-{name}", "team": "search", **(more or {})}
    return call(name, None, tokens, labels, out=0, trace=name, start=at(time) - 2, end=at(time), **options)


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return Books(
        tmp_path_factory.mktemp("books"),
        spent("nov", "acme", "2026-11-30T18:45:00", cached=500_000),
        spent("dec", "acme", "2026-12-01T00:00:01", cached=0),
        spent("silent", "acme", "2026-12-15T10:00:00", traceState="ot=th:8"),
        spent("refused", "acme", "2026-12-15T11:00:00", None, failed=True),
        spent("early-euros", "globex", "2026-12-02T10:00:00", 10, EUROS),
        spent("late-euros", "globex", "2026-12-20T10:00:00", 10, EUROS),
        spent("own", FORMULA, "2026-12-03T10:00:00", 50, model="house", provider="own"),
        attribution={"team": ["team"]},
        prices={"exchange_rates": RATES},
    )


def test_a_groups_fields(books):
    (row,) = books.json("report", "--by", "tenant,team", "--where", "tenant=acme")
    expected = {
        "tenant": "acme", "team": "search", "calls": 4, "failed_calls": 1, "input_tokens": 3_000_000,
        "fresh_input_tokens": 2_500_000,
        "cost": "6.875", "currency": "USD", "provenance": "catalog", "estimated": False, "hit_ratio": 0.25, "measured": True,
        "sampled_upstream": True,
    }  # fmt: skip
    assert expected.items() <= row.items()
    (own,) = books.json("report", "--where", "model=house")
    assert (own["provenance"], own["estimated"], own["hit_ratio"], own["measured"]) == ("unpriced", True, None, False)


def test_calls_and_rollups_give_the_same_sums(books):
    assert books.json("report", "--by", "tenant") == books.json("report", "--by", "tenant", "--where", "user!=nobody")


@pytest.mark.parametrize(("zone", "calls"), [("UTC", 3), ("Asia/Kolkata", 4), ("america/new_york", 2)])
def test_a_call_belongs_to_the_month_of_its_answer(books, zone, calls):
    assert books.json("report", "--month", "2026-12", "--tz", zone, "--where", "tenant=acme")[0]["calls"] == calls


def test_time_dimensions_periods_and_top(books):
    rows = books.json("report", "--by", "month,day,hour", "--since", "2026-12-15", "--until", "2026-12-15T10:30")
    assert [(row["month"], row["day"], row["hour"]) for row in rows] == [("2026-12", "2026-12-15", "2026-12-15T10:00+00:00")]
    assert [row["tenant"] for row in books.json("report", "--by", "tenant", "--top", 1)] == ["acme"]


def test_currencies_stay_apart_unless_converted_at_dated_rates(books):
    assert {row["currency"]: row["cost"] for row in books.json("report")} == {"USD": "6.875", "EUR": "4"}
    assert [row["cost"] for row in books.json("report", "--currency", "usd")] == ["11.475"]
    assert "1 EUR = 1.2 USD since 2026-12-10" in books.run("report", "--currency", "USD").stdout
    assert "no exchange rate between" in books.run("report", "--currency", "GBP", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "tennant"], "`tennant` is not a dimension. Did you mean `tenant`? The valid ones are: tenant, user"),
        (["--where", "acme"], "NAME=VALUE"),
        (["--month", "December"], "not a month"),
        (["--since", "01/02/2026"], "not a time"),
        (["--tz", "Mars"], "not a time zone"),
    ],
)
def test_mistakes_are_named(books, arguments, message):
    assert message in books.run("report", *arguments, status=2).stderr


def test_names_stay_text(books):
    for command in (["report", "--by", "tenant", "--format", "csv"], ["export"]):
        assert f"'{FORMULA}" in [row["tenant"] for row in csv.DictReader(io.StringIO(books.run(*command).stdout))]
    for command in (["report", "--by", "tenant"], ["explain", trace_id("own")], ["status"]):
        assert "\x1b" not in books.run(*command).stdout


@pytest.mark.parametrize(
    ("later", "cause", "change"),
    [
        ([{}, {}], "more_calls", "0.1875"),
        ([{"tokens": 200_000, "cached": 100_000}], "larger_calls", "0.1875"),
        ([{"cached": 0}], "less_cache", "0.0625"),
        ([{"model": "gpt-4o-mini"}], "price_and_model_mix", "-0.17625"),
    ],
)
def test_compare_names_why_cost_moved(tmp_path, later, cause, change):
    usual = {"tokens": 100_000, "cached": 50_000}
    december = [spent(number + 1, "acme", "2026-12-05T10:00:00", **usual | changed) for number, changed in enumerate(later)]
    books = Books(tmp_path, spent("nov", "acme", "2026-11-05T10:00:00", **usual), *december)
    (row,) = books.json("report", "--month", "2026-12", "--compare", "previous")
    moved = {name: row[name] for name in ("more_calls", "larger_calls", "less_cache", "price_and_model_mix") if row[name] != "0"}
    assert (moved, row["change"]) == ({cause: change}, change)


def test_exports_and_the_sql_view_add_up_to_the_report(books):
    def dollars(rows, amount, currency):
        return sum(Decimal(str(row[amount])) for row in rows if row[currency] == "USD")

    focus = list(csv.DictReader(io.StringIO(books.run("export", "--format", "focus").stdout)))
    calls = [json.loads(line) for line in books.run("export", "--format", "jsonl").stdout.splitlines()]
    with closing(sqlite3.connect(books.folder / "data" / "spantally.db")) as connection:
        connection.row_factory = sqlite3.Row
        view = connection.execute("SELECT * FROM calls ORDER BY time").fetchall()
    assert dollars(focus, "BilledCost", "BillingCurrency") == dollars(calls, "cost", "currency") == Decimal("6.875")
    assert dollars(view, "cost_nanos", "currency") == 6_875_000_000
    assert (view[0]["time"], view[0]["user"], view[0]["cache_read_tokens"]) == ("2026-11-30T18:45:00.000Z", "user-nov", 500_000)
    november = {row["x_Bucket"]: row for row in focus if row["BillingPeriodStart"] == "2026-11-01T00:00:00Z"}
    assert {name: (row["PricingQuantity"], row["ListCost"]) for name, row in november.items()} == {
        "fresh_input": ("0.5", "1.25"),
        "cache_read": ("0.5", "0.625"),
    }
    assert json.loads(november["cache_read"]["Tags"])["tenant"] == "acme"


def test_reprice_shows_then_applies(tmp_path):
    books = Books(tmp_path, spent("nov", "acme", "2026-11-05T10:00:00"), spent("dec", "acme", "2026-12-05T10:00:00"))
    books.configure(prices={"cards": [{"name": "deal", "discount_percent": 20}]})
    assert "Nothing was changed" in books.run("reprice", "--month", "2026-12").stdout
    assert books.json("report")[0]["cost"] == "5"
    books.run("reprice", "--month", "2026-12", "--apply")
    assert {row["source"]: row["cost"] for row in books.json("report", "--by", "source")} == {"genai-prices": "2.5", "deal": "2"}
    assert "change nothing" in books.run("reprice", "--month", "2026-12").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runs:\n  grace: 1s\n  remember_for: 1h\n", ":3: runs.remember_for: unknown key. Did you mean `remember`?"),
        ("runs: {grace: 10}", ":1: runs.grace: a duration is a number and a unit"),
        (
            "metrics:\n  allow:\n    tennant: [a]",
            ":3: metrics.allow.tennant: `tennant` is not a dimension. Did you mean `tenant`?",
        ),
        (
            "prices:\n  cards:\n    - name: a\n      discount: 5",
            ":4: prices.cards[0].discount: unknown key. Did you mean `discount_percent`?",
        ),
        ("dialects:\n  - {name: a, like: genai, when: {scope: x}}", ":2: dialects[0]: 'genai' is not a dialect"),
        ("prices:\n  list_file: absent.json", ":2: prices.list_file: cannot read the price list"),
        ("data_dir: a\ndata_dir: b", ":2: data_dir: this key is given twice"),
        ("forward: {}", ":1: forward.endpoint: this key is needed"),
        ("forward: {endpoint: 'http://localhost:4318'}", "spantally's own address"),
        ("runs:\n\tgrace: 1s", ":2: this is not valid YAML"),
        ("a: &a [*a]", "not valid YAML"),
    ],
)
def test_check_names_the_key_and_line(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    assert message in spantally("check", "--config", tmp_path / "c.yaml", status=2).stderr


def test_a_config_as_people_save_it(tmp_path):
    outputs = set()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "spantally.yaml").write_bytes(
            "metrics:\r\n  allow:\r\n    tenant: [no, 007, Zoë]\r\nruns:\r\n".encode(encoding)
        )
        outputs.add(spantally("check", cwd=tmp_path).stdout)
    (output,) = outputs
    assert "tenant 5," in output and "At most" in output


def test_accents_are_read_as_they_are_or_the_encoding_is_named(tmp_path):
    text = "Teë Tälé-Viçnönö: 1"
    for encoding, message in (("utf-8", "Teë Tälé-Viçnönö: unknown key"), ("cp1252", "Save it as UTF-8")):
        (tmp_path / "spantally.yaml").write_bytes(text.encode(encoding))
        assert message in spantally("check", cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("example", sorted((Path(__file__).parents[2] / "config").glob("*.yaml")), ids=lambda path: path.name)
def test_the_example_configs_are_valid(example, monkeypatch):
    for name in ("SEND_TOKEN", "SCRAPE_TOKEN", "READ_TOKEN", "ACME_TOKEN", "BACKEND_AUTHORIZATION", "SLACK_WEBHOOK_URL"):
        monkeypatch.setenv(name, f"https://example.invalid/{name}")
    assert "is valid" in spantally("check", "--config", example).stdout
