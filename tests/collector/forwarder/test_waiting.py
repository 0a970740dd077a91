"""When a span leaves, and what the ledger has to show by then."""

import pytest

from spantally.accounting.arrivals import Limits
from spantally.annotations.summaries import provisional_id
from support.forwarding import RUN, Forwarding
from support.inside import tiny_limits
from support.telemetry import agent, call, event, joined, span, span_id, usage

REPEATED = "spantally.repeated.gen_ai.usage.input_tokens"


@pytest.fixture(params=[Limits, tiny_limits])
def service(request, tmp_path):
    return Forwarding(tmp_path, request.param())


def test_a_span_leaves_after_the_grace_without_its_root(service):
    assert service.send(call("a", "root")).wait(9).spans() == []
    assert service.wait(1).named()["a"].tokens == 100


def test_other_traffic_does_not_delay_a_run_that_has_settled(tmp_path):
    service = Forwarding(tmp_path).send(joined(call("a", "root"), span("root")))
    service.wait(5).send(call("other", trace="u"))
    assert service.wait(5).named().keys() == {"a", "root"}


def test_a_run_that_is_never_quiet_is_delayed_by_two_graces_at_most(service):
    for second in range(60):
        service.send(call(f"call{second}", "root", 100 + second, start=2 * second)).wait(1)
        assert {f"call{earlier}" for earlier in range(second - 18)} <= service.named().keys()


def test_a_fuller_twin_in_another_run_counts_though_a_scrape_resolved_the_first_early(tmp_path):
    service = Forwarding(tmp_path, metrics={"allow": {"tenant": ["acme"]}})
    response = {"gen_ai.response.id": "id-1"}
    service.send(call("first", "root", 100, response)).catch_up().wait(9)
    service.send(call("second", "root", 100, response, cached=60, scope="proxy", trace="u"))
    found = service.wait(1).wait(10).named()
    assert (found["first"].tokens, found["first"]["gen_ai.usage.cache_read.input_tokens"]) == (100, 60)
    assert (found["second"].tokens, found["second"][REPEATED]) == (None, 100)


def test_a_twin_in_another_run_is_no_owner_however_late_it_comes(service):
    response = {"gen_ai.response.id": "id-1"}
    service.send(call("first", "root", 100, response)).catch_up().send(span("root")).settle().restart()
    found = service.send(call("second", "top", 100, response, scope="proxy", trace="u")).settle().spans()
    assert {one.name: one.tokens for one in found if one.tokens} == {"first": 100}


def test_an_owner_without_usage_is_superseded(service):
    service.send(call("inner", "outer", None, start=1)).wait(10)
    found = service.send(call("outer", "root", 100, scope="x", end=3)).wait(10).named()
    assert (found["inner"]["spantally.model"], found["inner"].tokens, found["outer"].tokens) == ("gpt-4o", None, 100)


def test_a_replay_has_its_usage_moved(service):
    response = {"gen_ai.response.id": "id-1"}
    service.send(call("first", None, 100, response, end=5)).settle()
    found = service.send(call("again", None, 100, response, trace="u", start=9000, end=9000.001)).settle().named()
    assert service.ledger()["calls"] == 1
    assert (found["first"].tokens, found["again"].tokens, found["again"][REPEATED]) == (100, None, 100)
    assert RUN + "calls" not in found["again"]


def test_an_aggregate_waits_until_its_run_closes_and_outlasts_a_kill(service):
    service.send(joined(agent("planner", "root", 100), span("other", "root"))).wait(10)
    assert service.named().keys() == {"other"}
    assert service.restart().wait(20).wait(3000).named().keys() == {"other"}
    found = service.wait(600).wait(10).named()
    assert (found["planner"].tokens, found["spantally.run"][RUN + "input_tokens"]) == (100, 100)


def test_a_root_ends_the_wait_of_an_aggregate(service):
    service.send(agent("planner", "root", 100)).wait(10).wait(500)
    found = service.send(span("root")).wait(10).named()
    assert (found["planner"].tokens, found["root"][RUN + "input_tokens"]) == (100, 100)


def test_its_calls_end_the_wait_of_an_aggregate(tmp_path):
    service = Forwarding(tmp_path).send(agent("planner", "root", 100)).wait(10).wait(500)
    found = service.send(call("a", "planner")).wait(10).named()
    assert (found["a"].tokens, found["planner"].tokens, found["planner"][REPEATED]) == (100, None, 100)


def test_a_root_waits_for_an_aggregate_that_came_after_it(service):
    service.send(span("root"), span("other", "root")).catch_up().wait(9).send(agent("planner", "root", 100)).catch_up()
    assert "root" not in service.wait(2).named()
    assert service.wait(10).wait(10).named()["root"][RUN + "input_tokens"] == 100


def test_a_provisional_summary_comes_when_the_run_closes_and_only_once(service):
    service.send(call("a", "step"), span("step", "root")).wait(10).send(call("b", "step", 200, start=5)).wait(10).restart()
    assert "spantally.run" not in service.wait(3599).named()
    summary = service.wait(2).named()["spantally.run"]
    assert (summary[RUN + "finality"], summary[RUN + "calls"], summary[RUN + "input_tokens"]) == ("provisional", 2, 300)
    assert (summary.message.span_id, summary.message.parent_span_id.hex()) == (provisional_id(summary.trace), span_id("root"))
    assert summary.message.end_time_unix_nano - summary.message.start_time_unix_nano == 5 * 10**9
    assert service.send(call("c", "step", 400, start=9)).settle().named().keys() == {"a", "b", "c", "step", "spantally.run"}


def test_a_run_whose_parent_is_in_another_process_closes_sooner(service):
    service.send(call("a", "server"), span("server", "client", remote=True)).wait(10)
    assert "spantally.run" not in service.wait(100).named()
    assert service.wait(11).named()["spantally.run"][RUN + "ended"] == "never_seen"


def test_a_root_that_left_before_its_first_call(service):
    service.send(span("root")).wait(10).send(call("a", "root"))
    found = service.wait(10).named()
    assert RUN + "calls" not in found["root"] and found["spantally.run"][RUN + "ended"] == "ok"
    assert found["spantally.run"].message.parent_span_id.hex() == span_id("root")


def test_a_call_in_a_log_event_without_a_trace_gets_a_summary(service):
    (summary,) = service.send(event(usage(70))).settle().spans()
    assert (summary[RUN + "input_tokens"], summary.message.parent_span_id) == (70, b"")


def test_late_calls_are_reported_once_each(service):
    service.send(joined(call("a", "root"), span("root"))).settle()
    service.send(call("b", "root", 200)).settle().send(call("c", "root", 300), call("b", "root", 200)).settle()
    assert service.causes()["late_calls"] == 2 and service.named()["root"][RUN + "calls"] == 1


def test_shorter_waits_apply_to_what_is_already_waiting(service):
    service.send(agent("planner", "root", 100)).wait(10).wait(10)
    found = service.restart(runs={"max_wait": "30s"}).wait(1).wait(30).wait(10).named()
    assert found.keys() == {"planner", "spantally.run"}
