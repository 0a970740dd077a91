"""Unit costs, prices on another model, lists of runs, and tables."""

import time
from decimal import Decimal

import pytest

from spantally.model.route import Route
from spantally.prices import from_nanos
from spantally.problems import Problems
from spantally_collector.errors import UserError
from spantally_collector.query.periods import ALL_TIME, Period
from spantally_collector.query.source import Filter, parse_filters
from spantally_collector.reports import formats, open_source, report_table, runs
from spantally_collector.reports.rows import Rows
from spantally_collector.reports.totals import Query
from support.inside import Inside
from support.telemetry import NOON, call, span, trace_id

DOLLAR = 400_000  # input tokens of gpt-4o


def report(inside, top=None, **query):
    with open_source(inside.config, warns=False) as source:
        return list(Rows(Query(**query), inside.config).read(source, top))


def test_a_units_mean_median_and_95th_percentile(inside):
    calls = [call(n, None, n * DOLLAR, {"session.id": f"s{min(n, 5)}"}, out=0, trace=n) for n in range(1, 7)]
    inside.send(*calls, call("none", None, DOLLAR, out=0, trace="none")).settle()
    (row,) = report(inside, per="session")
    fields = ("cost", "units", "cost_per_unit", "cost_p50", "cost_p95", "cost_without_unit")
    assert [row[name] for name in fields] == ["22", 5, "4.2", "3", "9.6", "1"]
    assert [row["units"] for row in report(inside, by=["session"], per="run_id", top=2)] == [2, 1]


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gemini-2.5-pro", "deepseek-chat", "azure/gpt-4o-mini", "whisper-1"])
def test_another_models_price_is_that_of_each_call(inside, model):
    hour = {"gen_ai.usage.cache_creation.input_tokens": 50, "gen_ai.usage.cache_creation.ephemeral_1h_input_tokens": 30}
    shapes = [(1001, {}), (300_000, {}), (777, {"gen_ai.usage.reasoning.output_tokens": 7}), (900, hour), (None, {})]
    inside.send(*(call(n, "root", size, more, cached=size and 333, start=n * 9000) for n, (size, more) in enumerate(shapes, 1)))
    inside.settle().send(span("root", None, {"tenant.id": "acme"})).settle()
    pricer, before = inside.config.rules(Problems()).pricer, inside.rows()
    costs = [pricer.price(Route(requested=model), one.usage, None, one.at, {}, False)[0] for one in inside.calls()]
    (row,) = report(inside, by=["tenant"], as_model=model)
    assert (Decimal(row["cost"]), Decimal(row["actual_cost"])) == (from_nanos(sum(costs)), from_nanos(inside.ledger()["cost"]))
    assert inside.rows() == before


def test_a_model_without_a_price_is_refused(inside):
    with pytest.raises(UserError, match="no price for the model 'gtp-5'"):
        report(inside, as_model="gtp-5")


def test_a_configured_dimension_comes_before_a_derived_one(tmp_path):
    inside = Inside(tmp_path, attribution={"tier": ["plan"]})
    bedrock = {"model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "provider": "aws.bedrock"}
    inside.send(
        call("a", None, 1, {"plan": "gold"}, **bedrock), call("b", trace="u", model="claude-sonnet-4-5", provider="anthropic")
    )
    inside.settle()
    assert [row["tier"] for row in report(inside, by=["tier"])] == ["unknown", "gold"]
    assert [test.holds(one) for test in parse_filters(["tier=gold"], inside.config) for one in inside.calls()].count(True) == 1
    assert [(row["model_family"], row["calls"]) for row in report(inside, by=["model_family"])] == [("claude-sonnet-4-5", 2)]
    assert [row["tier"] for row in report(inside.restart(attribution={}), by=["tier"])] == ["standard"]


def listed(inside, where=(), period=ALL_TIME):
    with open_source(inside.config, warns=False) as source:
        found = runs.notable_runs(source, where, period, inside.config.rules(Problems()), 10)
    return {name: [(run["run"], run["totals"][0]["cost"]) for run in some] for name, some in found.items()}


def test_the_costliest_runs_are_those_of_the_filter_and_the_period(inside):
    for name in range(1, 11):
        inside.send(
            call("big", "r", 2 * DOLLAR, out=0, trace=name, start=-9000), call("tiny", "r", name, model="gpt-4o-mini", trace=name)
        )
    inside.send(
        call("only", "r", 10**7, model="gpt-4o-mini", out=0, trace="mini"), call("x", "r", 9 * DOLLAR, trace="mini", start=-9000)
    )
    inside.settle()
    assert listed(inside, [Filter("model", ["gpt-4o-mini"])])["costliest"][0] == (trace_id("mini"), "1.5")
    assert listed(inside, period=Period(NOON * 10**9))["costliest"][0] == (trace_id("mini"), "1.5")


def test_running_runs_have_no_root_yet_and_are_in_the_period(tmp_path):
    inside = Inside(tmp_path)
    inside.now = time.time() - 7200
    inside.restart().send(call("a", "root", trace="abandoned")).wait(7100)
    inside.send(call("b", "root", 7, trace="open"), call("c", "root", 9, trace="ended"), span("root", trace="ended")).wait(20)
    assert [run for run, _ in listed(inside)["running"]] == [trace_id("open")]
    assert listed(inside, period=Period(0, 10**18)) == {"costliest": [], "running": []}


def test_runs_are_found_by_any_id(inside):
    labels = {"adk.run_id": "Job-17", "session.id": "Sess-ABCDEF", "user.id": "ann", "tenant.id": "acme"}
    inside.send(call("a", None, 100, labels), call("b", None, 50, {"user.id": "ann"}, trace="u", start=50)).settle()
    with open_source(inside.config, warns=False) as source:

        def found(text, within=()):
            return [run["run"] for run in runs.search_runs(source, text, within, inside.config.rules(Problems()), 10)["found"]]

        for text in (f" {trace_id('t').upper()} ", f"{trace_id('t')[:8]}…", "job-17", "sess-abc"):
            assert found(text) == [trace_id("t")] == [runs.find_run(source, text).hex()]
        assert found("ANN") == [trace_id("t"), trace_id("u")] and found("ann", [Filter("tenant", ["acme"])]) == [trace_id("t")]
        assert found("an") == found("") == found("unknown") == found("job-17", [Filter("tenant", ["globex"])]) == []


def test_a_table_fits_the_terminal_with_money_first(inside, monkeypatch):
    names = ["日本語" * 60, "b", "c", "d"]
    inside.send(*(call(n, None, DOLLAR // n**3, {"tenant.id": name}, out=0, trace=n) for n, name in enumerate(names, 1))).settle()
    monkeypatch.setenv("COLUMNS", "72")
    lines = report_table.as_text(Query(["tenant"]), report(inside, 3, by=["tenant"]), report(inside), None).splitlines()
    assert max(map(formats.cell_len, lines)) <= 72 and lines[0].split()[:4] == ["tenant", "cost", "in", "share"]
    assert [line.split("USD")[0].split() for line in lines[3:6] + lines[7:]] == [
        ["b", "0.12"], ["c", "0.0370"], ["the", "rest", "0.0156"], ["total", "1.18"],
    ]  # fmt: skip
    assert len({line.index(".") for line in lines[3:6] + lines[7:]}) == 1
