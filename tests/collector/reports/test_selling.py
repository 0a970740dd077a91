"""Selling prices in reports, and what a customer's token may see of them."""

import json
from decimal import Decimal

import pytest

from spantally_collector.config.load import parse_config
from spantally_collector.errors import UserError
from support.outside import Books, Service
from support.telemetry import at, call, trace_id

MILLION = 10**6
SELLING = [
    {"when": {"tenant": "acme"}, "markup_percent": 30},
    {"when": {"tenant": "acme", "model": "gpt-4o-mini*"}, "markup_percent": 100},
    {"when": {"tenant": "ACME"}, "since": "2026-12-20", "markup_percent": 50},
    {"when": {"tenant": 42}, "per_million": {"input": 4, "output": 20, "cache_read": 1}, "per_call": "0.5"},
]


def spent(name, tenant, day="2026-12-10", **more):
    """2.50 on gpt-4o."""
    return call(name, None, MILLION, {"tenant.id": tenant}, trace=name, start=at(day), **{"out": 0} | more)


CALLS = [
    spent("a", "acme"),
    spent("b", "acme", model="gpt-4o-mini"),
    spent("c", "acme", "2026-12-20"),
    spent("d", "42", cached=MILLION // 2, out=1000),
    spent("e", "globex"),
]


def amounts(rows, by):
    return {row[by]: tuple(Decimal(row[name]) for name in ("cost", "price", "margin")) for row in rows}


def test_a_report_has_cost_price_and_margin(tmp_path):
    books = Books(tmp_path, *CALLS, selling=SELLING)
    expected = {"acme": ("5.15", "7.3", "2.15"), "42": ("1.885", "3.02", "1.135"), "globex": ("2.5", "2.5", "0")}
    assert amounts(books.json("report", "--by", "tenant"), "tenant") == {
        tenant: tuple(map(Decimal, figures)) for tenant, figures in expected.items()
    }
    assert amounts(books.json("report", "--by", "month"), "month")["2026-12"][1] == Decimal("12.82")
    assert "margin" in books.run("report").stdout
    books.configure()
    assert "price" not in books.json("report")[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selling: [{when: {tenant: a}}]", "give either markup_percent"),
        ("selling: [{when: {tennant: a}, markup_percent: 1}]", "Did you mean `tenant`?"),
        ("selling: [{markup_percent: 1, currency: EUR}]", "in the currency of the cost"),
        ("fixed_costs: [{name: a}]", "either per_month or per_seat"),
        ("fixed_costs: [{name: a, per_month: 1, seats: 2}]", "seats needs per_seat"),
        ("fixed_costs: [{name: a, per_seat: 1, capacity: 2}]", "capacity needs per_month"),
        ("fixed_costs: [{name: a, per_month: 1, since: 2026-12-02, until: 2026-12-02}]", "must be after since"),
        ("statements: {by: [team]}", "`team` is not a dimension"),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, text, message):
    with pytest.raises(UserError) as raised:
        parse_config(text, tmp_path / "spantally.yaml")
    assert message in str(raised.value)


def test_a_customers_token_never_sees_cost_or_margin(tmp_path):
    tokens = []
    for tenant in ("acme", "globex"):
        (tmp_path / tenant).write_text(f"secret-of-{tenant}")
        tokens.append({"file": str(tmp_path / tenant), "rights": ["read"], "tenant": tenant})
    acme, globex = ({"Authorization": f"Bearer secret-of-{tenant}"} for tenant in ("acme", "globex"))
    with Service(tmp_path, selling=SELLING, auth={"tokens": tokens}) as service:
        (tmp_path / "calls.jsonl").write_text("\n".join(map(json.dumps, CALLS)))
        service.run("import", tmp_path / "calls.jsonl")
        (row,) = service.api("report", headers=acme)
        assert row["price"] == "7.3" and not [name for name in row if "cost" in name or "margin" in name]
        text = service.request("web", "GET", "/api/v1/report?by=day&format=csv", headers=acme).body.decode()
        assert "3.75" in text and "cost" not in text and "2.5" not in text
        for path in ("why", "savings", "runs", f"runs/{trace_id('a')}", "budget?tenant=acme", "budgets"):
            assert "selling price" in service.api(path, 403, acme)["error"]
        assert service.request("web", "GET", "/", headers=acme).status == 200
        assert service.api("report", headers=globex)[0]["cost"] == "2.5" and service.api("runs", headers=globex)
