"""When calls reach the counters, and what happens when records come late."""

import pytest

from support.inside import Inside
from support.telemetry import agent, call, event, joined, span, usage

TENANTS = {"metrics": {"allow": {"tenant": ["acme"]}}}
ACME = {"tenant.id": "acme"}
ROOT = span("root", attributes=ACME, end=600)


@pytest.fixture
def inside(tmp_path):
    return Inside(tmp_path, **TENANTS)


def test_a_call_waits_for_a_tenant_that_only_its_late_root_has(inside):
    inside.send(call("a", "root")).wait(11).wait(600)
    assert (inside.counted()["calls"], inside.gauge("pending")["input"]) == (0, 100)
    inside.send(ROOT).wait(11)
    assert (inside.counted(tenant="acme")["input"], inside.counted(tenant="unknown")["calls"]) == (100, 0)
    assert inside.gauge("pending")["calls"] == 0


def test_a_long_run_reports_as_it_runs_once_its_labels_are_sure(inside):
    inside.send(call("a", "root", 100, ACME))
    assert inside.wait(9).counted()["calls"] == 0
    assert inside.wait(2).counted(tenant="acme")["calls"] == 1


@pytest.mark.parametrize(("remote", "wait"), [(True, 120), (False, 3600)])
def test_a_missing_parent_is_waited_for(inside, remote, wait):
    inside.send(span("job", "gone", remote=remote), call("a", "job")).wait(11)
    assert inside.wait(wait - 15).counted()["calls"] == 0
    assert inside.wait(5).counted(tenant="unknown")["calls"] == 1


def test_the_waits_start_afresh_after_a_restart(inside):
    inside.send(call("a", "root")).wait(11)
    inside.now += 86400
    inside.restart()
    assert inside.wait(11).counted()["calls"] == 0
    assert inside.send(ROOT).wait(11).counted(tenant="acme")["calls"] == 1


def test_a_root_after_the_last_wait_fills_the_ledger_and_leaves_the_counters(inside):
    inside.send(call("a", "root")).settle().send(ROOT).settle()
    assert [call.labels["tenant"] for call in inside.calls()] == ["acme"]
    assert (inside.counted(tenant="unknown")["calls"], inside.counted()["calls"]) == (1, 1)


@pytest.mark.parametrize("trace", ["t", "another"])
def test_a_late_twin_adds_only_its_growth(inside, trace):
    inside.send(call("a", trace=trace, scope="x")).wait(11).wait(60)
    inside.restart()
    inside.send(ROOT, call("b", "root", cached=40)).settle()
    assert inside.counted()["calls"] == inside.ledger()["calls"] == 1
    assert (inside.counted()["input"], inside.counted()["cache_read"]) == (100, 40)
    assert inside.gauge("excess")["cost"] == inside.counted()["cost"] - inside.ledger()["cost"] > 0  # cache reads are cheaper


def test_calls_that_come_after_their_aggregate_use_up_what_it_counted(inside):
    inside.send(agent("g", None, 300, out=20, end=9)).settle()
    inside.send(call("a", "g", 100)).settle()
    assert (inside.ledger()["input"], inside.counted()["input"], inside.gauge("excess")["input"]) == (100, 300, 200)
    inside.send(call("b", "g", 200, start=2)).settle()
    assert inside.counted() == inside.ledger() and not any(inside.gauge("excess").values())


def test_late_calls_in_another_run_retract_their_aggregate(inside):
    inside.send(agent("g", None, 300, {"session.id": "s"}, end=9)).wait(11)
    inside.send(event(usage(300) | {"session.id": "s"})).settle()
    assert [call.emitters for call in inside.calls()] == ["sdk:gen_ai.client.inference.operation.details"]


def test_an_aggregate_waits_for_calls_that_came_within_its_grace_in_another_run(inside):
    inside.send(agent("g", None, 300, {"session.id": "s"}, end=9)).wait(9.9)
    inside.send(event(usage(300) | {"session.id": "s"})).wait(0.2).settle()
    assert (inside.counted()["input"], inside.gauge("excess")["input"]) == (300, 0)


def test_an_aggregate_is_not_held_up_for_ever_by_other_traffic(inside):
    inside.send(agent("g", None, 300, {"session.id": "s"}, end=9))
    for second in range(26):
        inside.send(span(second, trace=f"other {second}")).wait(1)
    assert inside.counted()["input"] == 300


def test_a_twin_is_let_go_when_its_partner_turns_out_to_wrap_other_calls(inside):
    inside.send(ROOT, call("wrapper", "root", 300, scope="x", end=9), call("twin", None, 300, trace="u", scope="y", end=9)).wait(
        11
    )
    assert inside.ledger()["input"] == 300
    inside.send(call("a", "wrapper", 10, start=1), call("b", "wrapper", 20, start=3)).settle()
    assert sorted(call.usage.input for call in inside.calls()) == [10, 20, 300]


@pytest.mark.parametrize("tokens", [(100, 100), (None, 100), (100, None)], ids=str)
@pytest.mark.parametrize("meanwhile", ["nothing", "a scrape", "a restart", "a crowd"])
def test_a_call_does_not_settle_before_its_twin_in_another_run_is_seen(inside, tokens, meanwhile):
    inside.send(call("alone", None, tokens[0], trace="u", scope="x"))
    if meanwhile == "a scrape":
        inside.catch_up()
    elif meanwhile == "a restart":
        inside.restart()
    elif meanwhile == "a crowd":
        inside.send(joined(*(span(number, trace=f"other {number}") for number in range(11_000))))
    inside.wait(9.9).send(ROOT, call("a", "root", tokens[1])).wait(0.2).settle()
    assert (inside.counted(tenant="acme")["calls"], inside.counted()["calls"]) == (1, 1)


def test_a_late_cost_in_another_currency_is_not_added_to_dollars(inside):
    dollars = inside.send(ROOT, call("a", "root")).settle().counted(currency="USD")["cost"]
    inside.send(call("b", "a", 100, {"gen_ai.usage.cost.amount": 2.0, "gen_ai.usage.cost.currency": "EUR"}, scope="x")).settle()
    assert (inside.counted(currency="USD")["cost"], inside.counted(currency="EUR")["cost"]) == (dollars, 2 * 10**9)


def test_a_new_series_shows_at_zero_first(tmp_path):
    inside = Inside(tmp_path, metrics={"zero_for": "60s"})
    inside.send(call("a")).wait(11)
    assert (len(inside.pipeline.counters.series), inside.wait(59).counted()["calls"]) == (1, 0)
    assert inside.wait(2).counted()["calls"] == 1


def test_junk_tenants_and_models_add_no_series_and_lose_no_money(inside):
    def junk(number):
        return call(
            number,
            None,
            1 + number,
            {"tenant.id": f"t{number}", "gen_ai.usage.cost": 0.01},
            model=f"m{number}",
            provider=f"p{number}",
            trace=number,
        )

    inside.send(joined(*map(junk, range(10_000)))).settle()
    assert len(inside.pipeline.counters.series) == 1
    assert inside.counted(tenant="other", model="other", provider="other")["cost"] == 100 * 10**9
    assert len({call.labels["tenant"] for call in inside.calls()}) == 10_000


def test_a_changed_config_keeps_old_prices_and_counters(inside):
    before = inside.send(call("a", "root", 100, ACME)).settle().ledger()
    inside.restart(prices={"cards": [{"name": "half", "discount_percent": 50}]}, metrics={"allow": {"user": ["ann"]}})
    assert inside.send(ROOT).settle().ledger() == inside.counted() == before
    assert inside.send(call("b", trace="u")).settle().counted()["cost"] == before["cost"] * 3 // 2
