"""An open month: usage, bills, fixed costs and selling prices."""

import pytest

from spantally_collector.errors import UserError
from support.statements import MILLION, Accounts, focus_bill, spent, sums
from support.telemetry import NOON, at

NOVEMBER = "2026-11"
AZURE = {"provider": "azure.ai.openai"}
NOBODY = "(unallocated)"
PTU = {"name": "ptu", "per_month": 3000, "when": {"provider": "azure"}}


@pytest.fixture
def accounts(tmp_path):
    """7.50 and 2.50 on Azure, and 2.50 on OpenAI."""
    return Accounts(tmp_path / "data").import_(
        spent("a", "acme", tokens=2 * MILLION, user="ann", **AZURE),
        spent("b", "acme", "2026-11-20", user="bob", **AZURE),
        spent("c", "globex", "2026-11-20", user="cy", **AZURE),
        spent("d", "globex", user="cy"),
    )


def test_rows_are_whole_cents_that_add_up_to_the_ledger(tmp_path):
    accounts = Accounts(tmp_path / "data").import_(*(spent(name, name, tokens=1600) for name in "abcde"))  # 0.004 each
    assert [row["amount"] for row in accounts.rows_of(NOVEMBER)] == ["0.01", "0.01", "0.00", "0.00", "0.00"]
    assert accounts.rows_of("2026-10") == []


def test_a_bills_other_charges_are_spread_or_kept_apart(accounts, tmp_path):
    bills = [focus_bill(tmp_path, NOVEMBER, Usage="12.00", Tax="2.00", Credit="-1.00")]
    assert sums(accounts.rows_of(NOVEMBER, bills=bills), "tenant", "kind", "description") == {
        ("acme", "usage", None): "7.50", ("acme", "shared", "tax"): "1.50", ("acme", "shared", "credit"): "-0.75",
        ("globex", "usage", None): "5.00", ("globex", "shared", "tax"): "0.50", ("globex", "shared", "credit"): "-0.25",
        (NOBODY, "unexplained", None): "2.00",
    }  # fmt: skip
    rows = accounts.rows_of(NOVEMBER, by="tenant,provider", bills=bills, shared="apart", unexplained="spread")
    assert sums(rows, "provider") == {"azure": "13.00", "openai": "2.50"}
    assert sums([row for row in rows if row["kind"] != "usage"], "tenant", "kind") == {
        ("acme", "unexplained"): "1.50", ("globex", "unexplained"): "0.50", (NOBODY, "shared"): "1.00",
    }  # fmt: skip


def test_a_bill_with_no_calls_is_nobodys(accounts, tmp_path):
    rows = accounts.rows_of("2026-10", bills=[focus_bill(tmp_path, "2026-10", Usage="5", Tax="1")], unexplained="spread")
    assert sums(rows, "tenant", "kind") == {(NOBODY, "unexplained"): "5.00", (NOBODY, "shared"): "1.00"}


def test_a_bill_in_another_currency(accounts, tmp_path):
    bills = [focus_bill(tmp_path, NOVEMBER, currency="JPY", Usage="1600", Tax="161")]
    guessed = accounts.statement(NOVEMBER, bills=bills)
    assert "1 USD was taken as 160 JPY" in guessed.notes[0]
    accounts.restart(prices={"exchange_rates": [{"since": "2026-01-01", "base": "USD", "quote": "JPY", "rate": 150}]})
    assert sums(accounts.rows_of(NOVEMBER, bills=bills), "kind", "currency") == {
        ("usage", "JPY"): "1500", ("shared", "JPY"): "161", ("unexplained", "JPY"): "100", ("usage", "USD"): "2.50",
    }  # fmt: skip


def test_a_bills_own_rate_comes_first(accounts, tmp_path):
    (bill := tmp_path / "azure.csv").write_text(
        "Date,MeterCategory,MeterName,CostInBillingCurrency,BillingCurrency,CostInUsd\n"
        "2026-11-10,Azure OpenAI,gpt 4o 0806 Inp glbl Tokens,9.90,EUR,11.00\n"
    )
    statement = accounts.statement(NOVEMBER, bills=[bill])
    assert {line.kind: line.amount for line in statement.lines if line.bill and line.labels["tenant"] != "acme"} == {
        "usage": 225, "unexplained": 90,
    }  # fmt: skip
    assert any("has nothing for 2026-11-11 to 2026-11-30" in note for note in statement.notes)


def test_a_subscriptions_calls_stand_beside_the_bill(tmp_path):
    accounts = Accounts(tmp_path / "data", prices={"estimated": [{"reason": "subscription", "when": {"tenant": "plan"}}]})
    accounts.import_(spent("a", "acme", **AZURE), spent("b", "plan", **AZURE))
    rows = accounts.rows_of(NOVEMBER, bills=[focus_bill(tmp_path, NOVEMBER, Usage="2.50")])
    assert sums(rows, "tenant", "description") == {("acme", None): "2.50", ("plan", "not on the bill"): "2.50"}


def test_a_usage_report_is_no_bill(accounts, tmp_path):
    (report := tmp_path / "usage.csv").write_text(
        "start_time,end_time,model,num_model_requests,input_tokens,output_tokens\n1794268800,1794355200,gpt-4o,1,5,5\n"
    )
    with pytest.raises(UserError, match="has no charges"):
        accounts.statement(NOVEMBER, bills=[report])


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, {"acme": "2250.00", "globex": "750.00"}),
        ({"spread_by": "calls"}, {"acme": "2000.00", "globex": "1000.00"}),
        ({"spread_by": "evenly"}, {"acme": "1500.00", "globex": "1500.00"}),
        ({"capacity": 10 * MILLION}, {"acme": "900.00", "globex": "300.00", NOBODY: "1800.00"}),
        ({"capacity": MILLION}, {"acme": "2250.00", "globex": "750.00"}),
        ({"spread_by": "list_cost", "capacity": 20}, {"acme": "1125.00", "globex": "375.00", NOBODY: "1500.00"}),
        ({"since": "2026-11-16"}, {"acme": "750.00", "globex": "750.00"}),
        ({"until": "2026-11-04"}, {NOBODY: "300.00"}),
        ({"since": "2026-12-01"}, {}),
        ({"when": {"provider": "Azure.AI.OpenAI", "model": ["o3", "gpt-4*"]}}, {"acme": "2250.00", "globex": "750.00"}),
    ],
)
def test_how_a_fixed_cost_is_spread(accounts, more, expected):
    rows = accounts.restart(fixed_costs=[PTU | more]).rows_of(NOVEMBER)
    assert sums([row for row in rows if row["kind"] == "fixed"], "tenant") == expected


def test_a_fixed_cost_replaces_its_calls_on_its_days(accounts):
    def usage(**more):
        return sums(accounts.restart(fixed_costs=[PTU | more]).rows_of(NOVEMBER), "kind")["usage"]

    assert (usage(), usage(since="2026-11-16"), usage(replaces_calls=False)) == ("2.50", "7.50", "12.50")


def test_list_cost_weighs_models_by_their_prices(tmp_path):
    accounts = Accounts(tmp_path / "data", fixed_costs=[{"name": "plan", "per_month": 265, "spread_by": "list_cost"}])
    accounts.import_(spent("a", "acme"), spent("b", "globex", model="gpt-4o-mini"))
    assert sums(accounts.rows_of(NOVEMBER), "tenant") == {"acme": "250.00", "globex": "15.00"}


@pytest.mark.parametrize(
    ("seats", "expected"),
    [
        (5, {("acme", "ide"): "60.00", ("globex", "ide"): "30.00", (NOBODY, "ide: unused seats"): "60.00"}),
        (None, {("acme", "ide"): "60.00", ("globex", "ide"): "30.00"}),
        (2, {("acme", "ide"): "40.00", ("globex", "ide"): "20.00"}),
    ],
)
def test_seats(accounts, seats, expected):
    rows = accounts.restart(fixed_costs=[{"name": "ide", "per_seat": 30, "seats": seats}]).rows_of(NOVEMBER)
    assert sums(rows, "tenant", "description") == expected


@pytest.mark.parametrize(
    ("bill", "more", "expected"),
    [
        ({"Purchase": "3000"}, {}, {"fixed": "3000.00"}),
        ({"Purchase": "3100"}, {}, {"fixed": "3100.00"}),
        ({"Purchase": "2900"}, {}, {"fixed": "3000.00", "unexplained": "-100.00"}),
        ({"Usage": "3001"}, {}, {"fixed": "3000.00", "unexplained": "1.00"}),
        ({"Usage": "4"}, {}, {"fixed": "3000.00", "unexplained": "4.00"}),
        ({"Usage": "4"}, {"on_bill": True}, {"fixed": "3000.00", "unexplained": "-2996.00"}),
        ({"Purchase": "3000"}, {"on_bill": False}, {"fixed": "6000.00"}),
    ],
)
def test_a_fixed_cost_that_is_on_a_bill_counts_once(accounts, tmp_path, bill, more, expected):
    rows = accounts.restart(fixed_costs=[PTU | more]).rows_of(NOVEMBER, bills=[focus_bill(tmp_path, NOVEMBER, **bill)])
    assert sums(rows, "kind") == expected | {"usage": "2.50"}


def test_selling_prices(accounts, tmp_path):
    selling = [
        {"when": {"tenant": "acme"}, "markup_percent": 30},
        {"when": {"tenant": "globex", "provider": "azure"}, "per_million": {"input": 900, "output": 0}},
    ]
    bills = [focus_bill(tmp_path, NOVEMBER, Purchase="3000", Tax="100")]
    rows = accounts.restart(selling=selling, fixed_costs=[PTU]).rows_of(NOVEMBER, bills=bills)
    assert sums(rows, "tenant", of="price") == {"acme": "2925.00", "globex": "902.50"}
    assert sums(rows, "tenant", of="margin") == {"acme": "600.00", "globex": "125.00"}


def test_what_is_waiting_unpriced_or_unknown_is_named(accounts):
    accounts.import_(spent("e", None), spent("f", "acme", model="gpt-nine")).now = NOON + at("2026-12-01T00:00")
    accounts.send(spent("g", None, "2026-11-30", parent="lost")).wait(20)
    assert accounts.statement(NOVEMBER).notes == [
        "Runs that are still waiting for records, so that their labels may change: 1.",
        "Unpriced calls, which add no cost: 1 (gpt-nine).",
        "Calls whose tenant is `unknown`: 2 (5.00 USD).",
    ]
