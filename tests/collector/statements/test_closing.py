"""A closed month: what changes later, and what it outlasts."""

import csv
import io
import json
from hashlib import sha256

import pytest

from spantally_collector.errors import UserError
from support.outside import Books, Service, spantally
from support.statements import MILLION, Accounts, focus_bill, spent, sums
from support.telemetry import json_lines, span, trace_id

NOVEMBER, DECEMBER, JANUARY = "2026-11", "2026-12", "2027-01"
AZURE = {"provider": "azure.ai.openai"}
HALF_PRICE = {"cards": [{"name": "deal", "discount_percent": 50}]}
CALLS = [spent("a", "acme", tokens=3 * MILLION, user="ann@example.com", **AZURE), spent("b", "globex", user="bob", **AZURE)]


@pytest.fixture
def accounts(tmp_path):
    return Accounts(tmp_path / "data").import_(*CALLS)


def test_each_change_is_an_adjustment_with_its_reason(accounts):
    closed = accounts.close(NOVEMBER)
    accounts.import_(spent("late", "acme", tokens=4 * MILLION)).restart(prices=HALF_PRICE).reprice()
    accounts.relabel("tenant", "globex", "initech")
    assert accounts.rows_of(NOVEMBER) == closed
    assert sums(accounts.adjustments(DECEMBER), "for_month", "reason", "tenant") == {
        (NOVEMBER, "late records", "acme"): "10.00", (NOVEMBER, "reprice", "acme"): "-8.75",
        (NOVEMBER, "reprice", "globex"): "-1.25", (NOVEMBER, "relabel", "globex"): "-1.25",
        (NOVEMBER, "relabel", "initech"): "1.25",
    }  # fmt: skip
    assert accounts.adjustments(JANUARY) == []


def test_an_adjustment_is_made_once(accounts):
    accounts.close(NOVEMBER)
    accounts.import_(spent("late", "acme"))
    december = accounts.close(DECEMBER, by="tenant,agent")
    assert sums(december, "tenant", "agent") == {("acme", "(all)"): "2.50"} and accounts.adjustments(JANUARY) == []
    accounts.import_(spent("later", "globex"))
    assert accounts.rows_of(DECEMBER) == december and sums(accounts.adjustments(JANUARY), "tenant") == {"globex": "2.50"}


def test_against_a_bill_adjustments_only_move_money(accounts, tmp_path):
    accounts.close(NOVEMBER, bills=[focus_bill(tmp_path, NOVEMBER, Usage="12.50", Tax="1.00")])
    accounts.import_(spent("late", "globex", **AZURE))
    assert sums(accounts.adjustments(DECEMBER), "tenant") == {"acme": "-0.15", "globex": "2.65", "(unallocated)": "-2.50"}


def test_a_closed_month_keeps_its_fixed_costs_and_selling_prices(accounts):
    accounts.restart(fixed_costs=[{"name": "ide", "per_seat": 30, "seats": 3}], selling=[{"markup_percent": 10}]).close(NOVEMBER)
    accounts.restart(fixed_costs=[])
    assert accounts.rows_of(DECEMBER) == []
    rows = accounts.import_(spent("late", "acme", user="cy")).rows_of(DECEMBER)
    assert sums(rows, "tenant") == {"acme": "30.00", "(unallocated)": "-30.00"}
    assert sums(rows, "tenant", of="price") == {"acme": "33.00"}


def test_a_late_root_moves_what_was_unknown(accounts):
    accounts.import_(spent("child", None, parent="root")).close(NOVEMBER)
    accounts.import_(span("root", None, {"tenant.id": "acme"}, trace="child"))
    assert sums(accounts.adjustments(DECEMBER), "tenant") == {"acme": "2.50", "unknown": "-2.50"}


def test_reopening_goes_from_the_latest_month_back(accounts):
    accounts.close(NOVEMBER)
    accounts.import_(spent("late", "acme")).close(DECEMBER)
    with pytest.raises(UserError, match="Reopen 2026-12 first"):
        accounts.reopen(NOVEMBER)
    accounts.reopen(DECEMBER)
    assert sums(accounts.adjustments(DECEMBER), "tenant") == {"acme": "2.50"}
    accounts.reopen(NOVEMBER)
    assert sums(accounts.close(NOVEMBER), "tenant") == {"acme": "10.00", "globex": "2.50"} and accounts.rows_of(DECEMBER) == []


def test_retention_loses_neither_a_statement_nor_its_adjustments(accounts):
    closed = accounts.close(NOVEMBER, by="user")
    accounts.import_(spent("late", "acme", user="cy")).close(DECEMBER, by="user")
    accounts.restart(prices=HALF_PRICE, ledger={"retention": "2d"}).reprice()
    before = accounts.adjustments(JANUARY, by="user")
    assert sums(before, "user") == {"ann@example.com": "-3.75", "bob": "-1.25", "cy": "-1.25"}
    assert accounts.settle().apply_retention().entries() == []
    assert accounts.rows_of(NOVEMBER) == closed and accounts.adjustments(JANUARY, by="user") == before
    accounts.reopen(DECEMBER)
    assert sums(accounts.adjustments(DECEMBER, by="user"), "reason") == {"late records": "2.50", "reprice": "-6.25"}


def test_the_commands(tmp_path):
    books, bill = Books(tmp_path, *CALLS), focus_bill(tmp_path, NOVEMBER, Usage="12.50", Tax="1.00")
    assert "has not ended" in books.run("close", "this", status=2).stderr
    draft = books.json("statement", NOVEMBER, "--by", "tenant,user", "--bills", bill)
    assert books.json("close", NOVEMBER, "--by", "tenant,user", "--bills", bill) == draft
    assert "already closed" in books.run("close", NOVEMBER, status=2).stderr
    assert "has no `agent`" in books.run("statement", NOVEMBER, "--by", "agent", status=2).stderr
    (record,) = books.json("statement")
    assert record["bills"] == [{"file": str(bill), "sha256": sha256(bill.read_bytes()).hexdigest()}]
    assert record["totals"] == {"USD": "13.50"} and record["price_revisions"]

    books.add(spent("late", "globex", **AZURE))
    bill.unlink()
    assert books.json("statement", NOVEMBER) == draft
    assert "2026-11 is closed, and has moved since (late records): +2.50 USD" in books.run("report").stderr
    assert books.run("report", "--month", DECEMBER).stderr == ""
    corrections = list(csv.DictReader(io.StringIO(books.run("statement", DECEMBER, "--format", "focus").stdout)))
    assert {(row["ChargeClass"], row["ChargePeriodStart"][:7], row["BillingPeriodStart"][:7]) for row in corrections} == {
        ("Correction", NOVEMBER, DECEMBER)
    }
    assert sums(corrections, "ChargeCategory", of="BilledCost") == {"Usage": "2.50", "Adjustment": "-2.50"}

    proof = books.json("statement", NOVEMBER, "--where", "tenant=ACME", "--proof")
    assert [(run["run_id"], run["cost"]) for run in proof["runs"]] == [(trace_id("a"), "7.5")]
    assert [(line["line"], line["amount"]) for line in proof["bill_lines"]] == [(2, "12.5"), (3, "1")]
    (changed,) = books.json("statement", DECEMBER, "--where", "tenant=globex", "--proof")["adjusted_runs"]
    assert changed["run_id"] == trace_id("late")

    assert "go together" in books.run("close", NOVEMBER, "--reopen", status=2).stderr
    books.run("close", NOVEMBER, "--reopen", "--reason", "the wrong bill")
    assert [(record["state"], record["reason"]) for record in books.json("statement")] == [("reopened", "the wrong bill")]


def test_a_statement_is_in_the_backup_and_loses_an_erased_name(tmp_path):
    books = Books(tmp_path, *CALLS, fixed_costs=[{"name": "plan", "per_month": 200, "when": {"user": ["ann@example.com"]}}])
    books.run("close", NOVEMBER, "--by", "user")
    books.run("erase", "--user", "ann@example.com")
    books.run("backup", tmp_path / "copy")
    assert b"ann@example.com" not in b"".join(file.read_bytes() for file in (tmp_path / "data").rglob("*") if file.is_file())
    (config := tmp_path / "copy.yaml").write_text(f"data_dir: {tmp_path / 'copy'}")
    rows = json.loads(spantally("statement", NOVEMBER, "--format", "json", "--config", config).stdout)
    assert sums(rows, "user") == {"erased": "200.00", "bob": "2.50"}


def test_a_fleet_shares_its_statements(tmp_path, postgres):
    (tmp_path / "one").mkdir(), (tmp_path / "other").mkdir()
    one = Books(tmp_path / "one", *CALLS, ledger={"postgres": {}})
    closed = one.json("close", NOVEMBER)
    other = Books(tmp_path / "other", spent("late", "acme"), ledger={"postgres": {}})
    assert other.json("statement", NOVEMBER) == closed and sums(closed, "tenant") == {"acme": "7.50", "globex": "2.50"}
    assert sums(one.json("statement", DECEMBER), "kind") == {"adjustment": "2.50"}
    other.run("close", NOVEMBER, "--reopen", "--reason", "too early")
    assert one.json("statement", DECEMBER) == []


def test_the_api(tmp_path):
    tokens = []
    for name in ("finance", "acme", "globex"):
        (tmp_path / name).write_text(f"secret-of-{name}")
        tokens.append({"file": str(tmp_path / name), "rights": ["read"], "tenant": None if name == "finance" else name})
    finance, acme, globex = ({"Authorization": f"Bearer secret-of-{name}"} for name in ("finance", "acme", "globex"))
    with Service(tmp_path, selling=[{"when": {"tenant": "acme"}, "markup_percent": 30}], auth={"tokens": tokens}) as service:
        (tmp_path / "calls.jsonl").write_text(json_lines(CALLS))
        service.run("import", tmp_path / "calls.jsonl")
        assert sums(service.api("statement?month=2026-11&by=user", headers=acme), "user") == {"ann@example.com": "9.75"}
        closed = service.json("close", NOVEMBER, "--bills", focus_bill(tmp_path, NOVEMBER, Usage="10", Tax="1"))
        assert service.api("statement?month=2026-11", headers=finance) == closed
        assert service.api("statements", headers=finance)[0]["totals"] == {"USD": "11.00"}
        assert "totals" not in service.api("statements", headers=acme)[0]
        assert sums(service.api("statement?month=2026-11", headers=globex), "kind") == {"usage": "2.50", "shared": "0.25"}
        for format in ("json", "csv", "focus"):
            text = service.request("web", "GET", f"/api/v1/statement?month=2026-11&format={format}", headers=acme).body.decode()
            assert "9.75" in text and not [secret for secret in ("7.5", "0.75", "margin", "globex") if secret in text]
        assert "Give a month" in service.api("statement", 400, finance)["error"]
