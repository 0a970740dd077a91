"""Which records are one call."""

import random

import pytest

from spantally import spend_of
from support.inside import Inside
from support.telemetry import agent, call, event, span, tool, trace_id, usage


def inputs(*requests):
    return sorted(record.usage.input or 0 for record in spend_of(requests))


def with_id(name):
    return {"gen_ai.response.id": name}


CASES = {
    "nested with equal counts": ([call("a", "r", scope="x", end=3), call("b", "a", start=1)], [100]),
    "nested across processes": ([call("a", "r", end=3), call("b", "a", start=1, service="proxy", remote=True)], [100]),
    "a tool between": ([call("a", "r", end=9, scope="x"), tool("t", "a", start=1, end=8), call("b", "t", start=2)], [100, 100]),
    "siblings of two emitters": ([call("a", "r", scope="x"), call("b", "r")], [100]),
    "siblings of one emitter": ([call("a", "r"), call("b", "r")], [100, 100]),
    "one after the other": ([call("a", "r", scope="x"), call("b", "r", start=5)], [100, 100]),
    "other models": ([call("a", "r", scope="x"), call("b", "r", model="gpt-4o-mini")], [100, 100]),
    "other tenants": ([call("a", "r", 100, {"tenant.id": "1"}, scope="x"), call("b", "r", 100, {"tenant.id": "2"})], [100, 100]),
    "other hosts": (
        [call("a", scope="x", resource={"host.name": "1"}), call("b", trace="u", resource={"host.name": "2"})],
        [100, 100],
    ),
    "other services": ([call("a", scope="x"), call("b", trace="u", service="other")], [100, 100]),
    "another trace": ([call("a", "r", scope="x"), call("b", trace="u")], [100]),
    "a shared id in another service": (
        [call("a", None, 100, with_id("i"), scope="x"), call("b", None, 100, with_id("i"), trace="u", service="p")],
        [100],
    ),
    "a reused id": ([call("a", "r", 100, with_id("i")), call("b", "r", 100, with_id("i"), start=2)], [100, 100]),
    "a reused id with other input": (
        [call("a", "r", 100, with_id("i"), scope="x"), call("b", "r", 200, with_id("i"))],
        [100, 200],
    ),
    "snapshots of one stream": ([call(n, "r", 100, with_id("i"), out=n, end=n) for n in (1, 2, 3)], [100]),
    "one lacks usage": ([call("a", "r", None, scope="x"), call("b", "r")], [100]),
    "one that lacks usage does not join two": (
        [call("a", "r", None, scope="x"), call("b", "r"), call("c", "r", 200, scope="y")],
        [100, 200],
    ),
    "one lacks usage, and the event that ends with it has a span in another trace": (
        [call("a", "r", None, scope="x"), call("b", "r", scope="y", trace="u"), event(usage(100))],
        [0, 100],
    ),
    "one lacks usage, and the event that ends with it has a span with another start": (
        [call("a", "r", None, scope="x"), call("b", scope="y", trace="u", start=-2, end=1), event(usage(100))],
        [0, 100],
    ),
    "one lacks usage, and an event of another process ends with it": (
        [call("a", "r", None, scope="x", resource={"process.pid": 2}), event(usage(100))],
        [0, 100],
    ),
    "one has the output of a stream's start": ([call("a", "r", scope="x", out=1), call("b", "r", out=200)], [100]),
    "one adds that to the last": ([call("a", "r", scope="x", out=201), call("b", trace="u", out=200)], [100]),
    "one prompt with two answers": ([call("a", "r", scope="x", out=150), call("b", "r", out=200)], [100, 100]),
    "a short answer that ends sooner": ([call("a", "r", scope="x", out=1), call("b", "r", out=200, end=3)], [100, 100]),
    "one leaves out the cache and knows no writes": (
        [
            call("a", "r", 400, scope="x", cached=300),
            call("b", "r", 800, {"gen_ai.usage.cache_write.input_tokens": 100}, cached=300),
        ],
        [800],
    ),
    "a proxy whose clock is ahead": (
        [call("a", scope="x", end=2), call("b", trace="u", service="p", start=0.02, end=2.004)],
        [100],
    ),
    "a proxy with the application's library": (
        [
            call("a", None, 100, with_id("i"), end=2),
            call("b", None, 100, with_id("i"), trace="u", service="p", start=0.02, end=1.99),
        ],
        [100],
    ),
    "an id that two services get": (
        [call("a", None, 100, with_id("i")), call("b", None, 100, with_id("i"), trace="u", service="p", start=0.5)],
        [100, 100],
    ),
    "a note of its sibling's usage": ([call("a", "r"), call("n", "r", start=1.002, end=1.003)], [100]),
    "a note does not join two": ([call("a", "r"), call("n", "r", start=1, end=1), call("b", "r", start=2)], [100, 100]),
    "a total without a model that echoes its sibling": (
        [call("a", "r"), span("metrics", "r", {"input_tokens": 100, "output_tokens": 10}, start=2)],
        [100],
    ),
    "a failed agent with its past runs' total": (
        [agent("g", None, 300, failed=True, scope="sdk", end=3), call("a", "g", None, failed=True)],
        [0],
    ),
    "a failure below the winner": ([call("a", "r", scope="x", end=5), call("b", "a", None, failed=True)], [0, 100]),
    "a wrapper of one": ([call("a", "r", 90, scope="x", end=5), call("b", "a", 100, start=1)], [100]),
    "a wrapper of two": (
        [call("a", "r", 300, scope="x", end=9), call("b", "a", 100, start=1), call("c", "a", 200, start=3)],
        [100, 200],
    ),
    "an event that points at its span": ([call("a", "r"), event(usage(100), trace="t", points_at="a")], [100]),
    "an event with no trace": ([call("a", "r"), event(usage(100), time=1.5)], [100]),
    "an aggregate over calls": ([agent("g", None, 300, end=9), call("a", "g")], [100]),
    "an aggregate alone": ([agent("g", None, 300)], [300]),
    "nested aggregates": ([agent("g", None, 300, end=9), agent("h", "g", 300)], [300]),
    "an aggregate beside a call": ([span("r", end=9), agent("g", "r", 300, end=5), call("a", "r")], [100, 300]),
    "an aggregate whose call lost its parent": ([agent("g", None, 300, end=9), call("a", "filtered")], [100]),
}


@pytest.mark.parametrize("name", CASES)
def test_calls_are_found_once(name):
    requests, expected = CASES[name]
    assert inputs(*requests) == inputs(*reversed(requests)) == expected


@pytest.mark.parametrize("in_one_trace", [True, False])
def test_parallel_identical_calls_pair_one_to_one(in_one_trace):
    pick = random.Random(1)
    starts = [pick.choice([0, 0, pick.random()]) for _ in range(60)]
    requests = [
        call(
            (scope, number),
            "r",
            scope=scope,
            start=start,
            end=start + 2 + number / 1000,
            trace="t" if in_one_trace else (scope, number),
        )
        for number, start in enumerate(starts)
        for scope in "xy"
    ]
    assert inputs(*requests) == [100] * 60


def test_views_merge_field_by_field():
    outer = call("a", "r", 100, {"gen_ai.usage.cost": 0.5, "user.id": "ann"}, scope="x", model="prod-chat", end=3)
    inner = call("b", "a", 100, {"gen_ai.response.model": "gpt-4o-2024-08-06"}, cached=60, start=1)
    (record,) = spend_of([outer, inner])
    assert (record.usage.cache_read, str(record.cost.amount)) == (60, "0.5")
    assert (record.attribution.model, record.attribution.user) == ("gpt-4o-2024-08-06", "ann")


def test_a_call_belongs_to_the_run_of_its_view_with_ancestry():
    (record,) = spend_of([span("r", attributes={"tenant.id": "acme"}), call("a", "r", scope="x"), call("b", trace="u", cached=5)])
    assert (record.trace_id, record.attribution.tenant, record.usage.cache_read) == (trace_id("t"), "acme", 5)


def test_a_fallback_is_billed_to_each_model_that_answered():
    rejected = call("first", "chat", 500, model="claude-haiku-4-5", provider="anthropic", failed=True, end=1)
    records = spend_of([call("chat", "r", 520, {"gen_ai.response.model": "gpt-4o-mini"}, end=3), rejected])
    assert [(one.attribution.model, one.attribution.outcome, one.cost.amount > 0) for one in records] == [
        ("claude-haiku-4-5", "error", True),
        ("gpt-4o-mini", "ok", True),
    ]


def test_tesserix_with_both_exporters_counts_each_call_once():
    scope, run = "tesserix_adk.observability.otlp", {"adk.run_id": "run-7", "adk.tenant": "acme"}

    def counts(tokens):
        return {"gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 9}

    built_in = [span("root", None, {"langfuse.observation.type": "agent", **run, **counts(500)}, scope=scope, end=9)]
    recorded = [
        span("adk.participant", None, {**run, "adk.input_tokens": "500", "adk.output_tokens": "27"}, trace="tree", start=900)
    ]
    for number, tokens in enumerate((100, 100, 300)):
        built_in.append(
            span(number + 1, "root", {"langfuse.observation.type": "generation", **counts(tokens)}, scope=scope, start=2 * number)
        )
        spend = {"adk.step": "model_call", "adk.model": "gpt-4o", "adk.input_tokens": str(tokens), "adk.output_tokens": "9"}
        recorded.append(span(f"spend{number}", None, {**run, **spend, "adk.cost": "0.25"}, trace=number, start=900 + number))
    records = spend_of(built_in + recorded)
    assert [(one.usage.input, str(one.cost.amount), one.trace_id) for one in records] == [
        (n, "0.25", trace_id("t")) for n in (100, 100, 300)
    ]


@pytest.mark.parametrize(
    ("session", "time", "expected"), [("s", 5, [100, 200]), ("other", 5, [100, 200, 300]), ("s", 50, [100, 200, 300])]
)
def test_calls_in_other_runs_account_for_an_aggregate_of_their_session_and_time(session, time, expected):
    events = [event(usage(tokens) | {"session.id": session}, time=time) for tokens in (100, 200)]
    assert inputs(agent("g", None, 300, {"session.id": "s"}, end=9), *events) == expected


def test_only_the_growth_of_a_running_total_counts():
    turns = [agent("g", None, total, scope="strands.telemetry.tracer", trace=total, start=total) for total in (100, 250, 450)]
    assert inputs(*turns) == inputs(*reversed(turns)) == [100, 150, 200]


def test_an_aggregates_cost_stands_in_for_unpriced_calls():
    records = spend_of([agent("g", None, 100, {"gen_ai.usage.cost": 0.75}, end=9), call("a", "g", model="house", provider="own")])
    assert [(one.usage.input, str(one.cost.amount)) for one in records] == [(100, "0"), (None, "0.75")]


def test_parent_cycles_end():
    (record,) = spend_of([span("a", "b", {"tenant.id": "acme"}), span("b", "a"), call("c", "a"), span("self", "self")])
    assert record.attribution.tenant == "acme"
    assert inputs(call("a", "b", scope="x"), call("b", "a")) == inputs(call("a", "a")) == [100]


def test_a_twin_without_usage_is_found_among_many_emitters():
    pairs = [
        request
        for number in range(20)
        for request in (
            call("a", None, 100 + number, scope=f"x{number}", trace=number, start=10 * number),
            call("b", None, None, scope=f"y{number}", trace=f"bare {number}", start=10 * number),
        )
    ]
    assert inputs(*pairs) == list(range(100, 120))


def stream(trace, tenant, start=0, session=None):
    return call("a", "r", None, {"tenant.id": tenant, "session.id": session}, scope="x", trace=trace, start=start, end=1)


UNTRACED_SPAN = call("b", trace="own", start=0.01, end=0.999)
RIVALS = {
    "a span with one candidate": ([stream("t", "ann"), UNTRACED_SPAN], {"ann": 100}, 1, False),
    "a span with a far rival": ([stream("t", "ann"), stream("u", "bob", -0.1), UNTRACED_SPAN], {"ann": 100}, 2, False),
    "a span with a close rival": ([stream("t", "ann"), stream("u", "bob", -0.01), UNTRACED_SPAN], {"unknown": 100}, 3, True),
    "a span with an equal rival": ([stream("t", "ann"), stream("u", "ann", -0.01), UNTRACED_SPAN], {"ann": 100}, 2, True),
    "an event with one candidate": ([stream("t", "ann"), event(usage(100))], {"ann": 100}, 1, True),
    "an event with two": ([stream("t", "ann"), stream("u", "bob", -5), event(usage(100))], {"unknown": 100}, 3, True),
    "an event with two in its session": (
        [stream("t", "ann", 0, "s"), stream("u", "ann", -5, "s"), event(usage(100) | {"session.id": "s"})],
        {"ann": 100},
        2,
        False,
    ),
}


@pytest.mark.parametrize("name", RIVALS)
@pytest.mark.parametrize("step", [1, -1])
def test_time_alone_gives_tokens_to_a_tenant_only_if_no_other_could_have_them(name, step, tmp_path):
    requests, tokens, calls, is_reported = RIVALS[name]
    inside = Inside(tmp_path)
    for request in requests[::step]:
        inside.send(request).settle()
    assert {one.dimension("tenant"): one.usage.input for one in inside.calls() if one.usage} == tokens
    assert len(inside.calls()) == calls
    assert bool(Inside(tmp_path / "at once").send(*requests).settle().causes()["uncertain_twin"]) == is_reported
