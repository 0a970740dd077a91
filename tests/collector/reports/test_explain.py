"""One run's tree."""

import pytest

from spantally.problems import Problems
from spantally_collector.config.binding import Binding
from spantally_collector.reports.explain import explain
from support.inside import Inside, tiny_limits
from support.made_up import made_up
from support.outside import Books
from support.telemetry import agent, call, event, joined, span, span_id, trace_id, usage


def explained(inside, trace="t", **options):
    return explain(inside.pipeline.ledger, bytes.fromhex(trace_id(trace)), inside.config.rules(Problems()), **options)


def calls_of(run):
    return [node for node in run["nodes"] if node["kind"] == "call"]


def test_explain_shows_records_rules_sources_and_arithmetic(tmp_path):
    run = [span("root", None, {"tenant.id": "acme", "adk.run_id": "job-1"}, end=9), agent("planner", "root", 1000, end=8)]
    books = Books(tmp_path, *run, call("a", "planner", 1000, scope="x", end=3), call("b", "a", 1000, cached=400, start=1))
    text = books.run("explain", trace_id("t")[:8]).stdout
    for expected in (
        "└─ agent", "a total that repeats its calls: not counted", "from x, read as gen-ai", "rule     nested, with equal counts",
        "tenant=acme, from an ancestor", "service=shop, from the resource", "600 fresh_input x 2.5 / 1,000,000 = 0.0015",
        "cost     0.0021 USD (catalog",
    ):  # fmt: skip
        assert expected in text
    assert books.run("explain", "job-1").stdout == text
    assert "No run is named" in books.run("explain", "ffffffff", status=2).stderr


def test_a_calls_history_has_each_entry_with_its_reason(tmp_path):
    books = Books(tmp_path, call("a", "root", 10**5, out=0))
    books.add(span("root", None, {"tenant.id": "acme"}))
    books.configure(prices={"cards": [{"name": "deal", "discount_percent": 20}]})
    books.run("reprice", "--apply")
    (node,) = calls_of(books.json("explain", trace_id("t")))
    assert [(entry["reason"], entry["cost"]) for entry in node["history"]] == [
        ("import", "0.25"), ("import", "-0.25"), ("import", "0.25"), ("reprice", "-0.25"), ("reprice", "0.2"),
    ]  # fmt: skip
    books.configure()
    text = books.run("explain", trace_id("t")).stdout
    for expected in ("(tenant none -> acme)", "reprice: entered 0.2 USD (cost 0.25 USD -> 0.2 USD", "100,000 fresh_input x 2 /"):
        assert expected in text
    assert "input_tokens=2 " in text and "the prices have changed since" in text


def test_a_replay_and_its_original_name_each_other(inside):
    answer = {"gen_ai.response.id": "resp-1"}
    replay = call("again", None, 100, answer, out=900, trace="u", start=9000, end=9000.001)
    inside.send(call("first", None, 100, answer, out=900, end=20)).settle().send(replay).settle()
    (node,) = calls_of(explained(inside))
    assert [(view["id"], view["other_run"]) for view in node["replays"]] == [(span_id("again"), trace_id("u"))]
    assert node["rules"] == ["it shows the same answer again"]
    (other,) = explained(inside, "u")["nodes"]
    assert other["note"] == f"a replay of call {span_id('first')} in run {trace_id('t')}: not counted"


def test_twins_in_two_runs_name_each_other(inside):
    answer = {"gen_ai.response.id": "resp-1"}
    inside.send(span("root"), call("a", "root", 100, answer), call("b", None, 100, answer, trace="u", scope="proxy")).settle()
    (node,) = calls_of(explained(inside))
    assert {view["other_run"] for view in node["views"]} == {None, trace_id("u")}
    assert (
        explained(inside, "u")["nodes"][0]["note"] == f"counted with its twin in run {trace_id('t')}: same response id and input"
    )


def test_a_loop_is_folded(tmp_path):
    turns = [span(f"step {turn}", "root") for turn in range(60)]
    turns += [call(turn + 1, f"step {turn}", 1000 + turn, out=0, start=2 * turn) for turn in range(60)]
    books = Books(tmp_path, joined(span("root", None, end=200), *turns, call("odd", "root", model="o3", start=150)))
    text = books.run("explain", trace_id("t")).stdout
    assert len(text.splitlines()) < 30 and "59 more spans like the last, with 59 calls" in text and " o3 " in text
    assert "cost     0.151925 USD until" in text and f"largest  call {span_id(60)}" in text
    assert books.run("explain", trace_id("t"), "--all").stdout.count("─ call ") == 61
    assert len(calls_of(books.json("explain", trace_id("t")))) == 61


def test_a_large_run_shows_its_costliest_calls_and_all_its_totals(tmp_path):
    inside = Inside(tmp_path, tiny_limits())
    inside.send(span("root", None, end=99), *(call(size, "root", size, start=2 * size) for size in range(1, 41))).settle()
    run = explained(inside, max_calls=3)
    assert [node["usage"]["input"] for node in calls_of(run)] == [38, 39, 40]
    assert (run["calls_left_out"], run["totals"][0]["calls"], run["ended"]) == (37, 40, "ok")


def test_a_tenant_sees_nothing_of_another(inside):
    inside.send(
        span("root", None, {"tenant.id": "globex"}), call("theirs", "root"), call("ours", "between", 200, start=5)
    ).settle()
    inside.send(span("between", "root", {"tenant.id": "acme"}), event(usage(300), trace="t", points_at="root", time=50)).settle()
    run = explained(inside, binding=Binding((("tenant", "acme"),)))
    assert [node["id"] for node in calls_of(run)] == [span_id("ours")]
    assert "globex" not in str(run) and "unknown" not in str(run["nodes"])


@pytest.mark.parametrize("seed", range(40))
def test_every_call_is_drawn_once_with_a_rule_for_its_merge(tmp_path, seed):
    inside = Inside(tmp_path, tiny_limits() if seed % 2 else None)
    for request in made_up(seed):
        inside.send(request).wait(11)
    calls, rules = inside.settle().calls(), inside.config.rules(Problems())
    nodes = [node for run in {call.run for call in calls} for node in calls_of(explain(inside.pipeline.ledger, run, rules))]
    assert sorted((node["id"], len(node["views"])) for node in nodes) == sorted((call.id, len(call.views)) for call in calls)
    assert all(node["rules"] for node in nodes if len(node["views"]) > 1)
    assert all(node["history"][-1]["cost"] == node["cost"] for node in nodes)
