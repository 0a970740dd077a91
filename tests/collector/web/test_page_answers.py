"""The answers behind the page's tables, charts, search and downloads."""

import codecs
import json
from collections import Counter
from decimal import Decimal
from urllib.parse import parse_qs

import pytest

from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.web.report_messages import Question
from spantally_collector.web.reports_api import answer
from support.inside import Inside
from support.telemetry import at, call, span, trace_id

DOLLAR = 400_000
SETTINGS = {
    "prices": {"cards": [{"name": "eu", "when": {"model": "euro"}, "currency": "EUR", "per_million": {"input": 5, "output": 5}}]},
    "selling": [{"when": {"tenant": "t1"}, "markup_percent": 100}],
    "budgets": {"limits": [{"name": "chat", "per": "session", "cost": 9, "thresholds": [0.5]}]},
}
CUSTOMER = Binding((("tenant", "t1"),))


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    inside = Inside(tmp_path_factory.mktemp("data"), **SETTINGS)
    for size in range(1, 9):
        for day in ("2026-10-20T12:00", "2026-10-24T22:30", "2026-10-25T22:30"):
            labels = {"tenant.id": f"t{size}", "session.id": f"s*{size}", "user.id": f"u{day[8:10]}"}
            inside.send(call("a", None, size * DOLLAR, labels, out=0, trace=(size, day), start=at(day)))
    inside.send(call("e", None, DOLLAR, {"tenant.id": "Zoë"}, model="euro", out=0, trace="euro", start=at("2026-10-26T12:00")))
    inside.send(call("late", "root", 20 * DOLLAR, out=0, trace="late", start=at("2026-10-26T12:00"))).settle()
    inside.send(span("root", None, {"tenant.id": "t2"}, trace="late", start=at("2026-10-26T12:00"))).settle()
    return inside


def reply(ledger, kind, query, binding=UNBOUND):
    return answer(ledger.config, Question(kind, parse_qs(query), binding))


def ask(ledger, kind, query, binding=UNBOUND):
    found = reply(ledger, kind, query, binding)
    assert found.status == 200, found.body
    return json.loads(found.body)


@pytest.mark.parametrize("binding", [UNBOUND, CUSTOMER])
@pytest.mark.parametrize("by", ["tenant", "user", "run_id"])
@pytest.mark.parametrize(
    ("period", "unit"),
    [("since=2026-10-25&until=2026-10-27", "hour"), ("", "day"), ("since=2026-06-01", "week"), ("since=2020-01-01", "month")],
)
def test_a_timeline_agrees_with_the_report(ledger, period, unit, by, binding):
    selection, field = f"{period}&tz=Europe/Berlin", "price" if binding else "cost"
    (chart,) = [one for one in ask(ledger, "timeline", f"{selection}&by={by}", binding) if one["currency"] == "USD"]
    rows = [row for row in ask(ledger, "report", f"{selection}&by={unit},{by}", binding) if row["currency"] == "USD"]
    totals, bars, parts = Counter(), Counter(), Counter()
    for row in rows:
        for sums, key in ((totals, row[by]), (bars, row[unit]), (parts, (row[unit], row[by]))):
            sums[key] += Decimal(row[field])
    assert chart["unit"] == unit and Decimal(chart["amount"]) == totals.total()
    assert [totals[value] for value in chart["series"]] == sorted(totals.values(), reverse=True)[:5]
    assert +Counter({bar["name"]: Decimal(bar["amount"]) for bar in chart["bars"]}) == bars
    for bar in chart["bars"]:
        assert list(map(Decimal, bar["parts"])) == [parts[bar["name"], value] for value in chart["series"]]


def test_each_currency_has_its_chart_and_a_long_day_its_25_hours(ledger):
    assert [(one["currency"], one["series"][0]) for one in ask(ledger, "timeline", "by=tenant")] == [
        ("EUR", "Zoë"),
        ("USD", "t2"),
    ]
    (chart,) = ask(ledger, "timeline", "since=2026-10-25&until=2026-10-26&tz=Europe/Berlin")
    assert len({bar["range"] for bar in chart["bars"]}) == 25 and chart["series"] == []
    assert ask(ledger, "timeline", "where=tenant=nobody&by=run_id") == ask(ledger, "timeline", "month=2026-01&by=run_id") == []
    assert reply(ledger, "timeline", "by=day").status == 400


def test_a_breakdown_has_the_totals_of_all_rows_and_each_rows_earlier_figures(ledger):
    found = ask(ledger, "breakdown", "by=tenant,estimated&top=2&since=2026-10-23&until=2026-10-27&compare=previous")
    assert [(row["tenant"], row["cost"], row["earlier"]["cost"]) for row in found["rows"]] == [
        ("t2", "24", "2"),
        ("t8", "16", "8"),
    ]
    assert [(row["cost"], row["currency"]) for row in found["totals"]] == [("92", "USD"), ("2", "EUR")]
    assert [row["cost"] for row in found["earlier_totals"]] == ["36"]


def test_a_customers_breakdown_has_no_cost(ledger):
    found = reply(ledger, "breakdown", "by=user&since=2026-10-23&until=2026-10-27&compare=previous", CUSTOMER)
    assert json.loads(found.body)["earlier_totals"][0]["price"] == "2" and b"cost" not in found.body
    assert reply(ledger, "breakdown", "per=run_id", CUSTOMER).status == 403


def test_a_budget_counts_all_who_are_over_it_and_no_calls_without_a_session(ledger):
    found = ask(ledger, "budget", "budget=chat&top=2")
    assert (found["exceeded"], found["warned"]) == (6, 1)
    assert [(row["value"], row["spent"], row["percent"]) for row in found["highest"]] == [("s*8", "24", 266), ("s*7", "21", 233)]
    assert found["highest"][0]["last_call"].startswith("2026-10-25T22:30")


def test_a_search_takes_a_star_as_it_is_and_lists_the_costliest_run_first(ledger):
    assert ask(ledger, "runs", "search=S*3")["matches"] == [{"dimension": "session", "value": "s*3"}]
    assert ask(ledger, "runs", "search=*****")["matches"] == []
    assert [run["totals"][0]["cost"] for run in ask(ledger, "runs", "search=u20&top=3")["found"]] == ["8", "7", "6"]
    assert ask(ledger, "runs", f"search={trace_id('late')[:6]}", Binding((("tenant", "t3"),))) == {"matches": [], "found": []}


def test_a_csv_has_a_mark_only_if_asked_and_a_name_that_is_safe(ledger):
    plain, marked = (reply(ledger, "report", f"format=csv&by=tenant{more}") for more in ("", "&bom=true"))
    assert marked.body == codecs.BOM_UTF8 + plain.body
    assert plain.headers["Content-Disposition"] == 'attachment; filename="spend-by-tenant-all-time.csv"'
    named = reply(ledger, "report", 'format=csv&month=2026-10&where=tenant=Zoë&where=user!=/../"%0D%0Ax').headers
    start = "spend-2026-10-01-to-2026-10-31-UTC-tenant-Zo"
    assert named["Content-Disposition"] == (
        f"attachment; filename=\"{start}-user-not-x.csv\"; filename*=UTF-8''{start}%C3%AB-user-not-x.csv"
    )
    assert reply(ledger, "report", "format=csv&bom=maybe").status == 400
