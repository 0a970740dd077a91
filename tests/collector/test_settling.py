"""When calls reach the counters, and what happens when records come late."""

import time

import pytest

from spantally.matching import resolve
from support.inside import Inside
from support.telemetry import NOON, agent, call, event, joined, span, usage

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
        inside.pipeline.visit_now(list(inside.pipeline.inbox.runs))
    elif meanwhile == "a restart":
        inside.restart()
    elif meanwhile == "a crowd":
        inside.send(joined(*(span(number, trace=f"other {number}") for number in range(11_000))))
    inside.wait(9.9).send(ROOT, call("a", "root", tokens[1])).wait(0.2).settle()
    assert (inside.counted(tenant="acme")["calls"], inside.counted()["calls"]) == (1, 1)
    assert inside.pipeline._lookout.ties == {}


def test_a_large_run_settles_a_grace_after_its_root_wherever_that_is_in_its_request(inside, monkeypatch):
    monkeypatch.setattr("spantally_collector.server.pipeline.LARGE_RUN", 3)
    monkeypatch.setattr("spantally.accounting.inbox.SECONDS_PER_RECORD", 100)
    inside.send(*(call(number, "root", 10 + number, start=3 * number) for number in range(3))).wait(11)
    assert inside.send(ROOT, call("last", "root", start=20)).wait(11).counted(tenant="acme")["calls"] == 4


def test_endless_replays_do_not_fill_the_index_of_recent_calls(inside, monkeypatch):
    monkeypatch.setattr("spantally.matching.index.GENERATION_REPEATS", 10)
    inside.send(*[call("a")] * 100)
    assert len(inside.pipeline.books.sightings._young.counted.unsorted) <= 12
    assert inside.settle().counted()["calls"] == 1


def test_waits_that_end_close_together_share_a_visit(inside):
    visits = []
    inside.pipeline.ledger.listeners.append(visits.extend)
    for number in range(4):
        inside.send(call(number, "root", 100 + number, start=3 * number)).wait(1)
    inside.send(ROOT).pipeline.visit_now(list(inside.pipeline.inbox.runs))
    for _ in range(60):
        inside.wait(0.2)
    assert (len(visits), inside.counted()["calls"]) == (2, 4)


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


def test_a_replay_is_recognised_after_its_records_are_forgotten(inside):
    requests = [ROOT, agent("g", "root", 100), call("a", "g"), span("idle", trace="u")]
    before = inside.send(*requests).settle().rows()
    inside.wait(49 * 3600).tidy()
    assert inside.database.execute("SELECT (SELECT count(*) FROM records), count(*) FROM runs").fetchone() == (0, 1)
    assert inside.send(*requests).settle().rows() == before
    assert inside.send(call("new", "root", 7)).settle().counted()["input"] == 107


def test_records_stay_within_their_cap_and_their_calls_still_settle(tmp_path):
    inside = Inside(tmp_path, runs={"remember_bytes": "10KB"}, **TENANTS)
    inside.send(joined(*(call(number, "root", 1 + number, trace=number) for number in range(500)))).wait(11).tidy()
    assert inside.database.execute("SELECT sum(length(data)) FROM records").fetchone()[0] <= 10_000
    assert inside.settle().counted()["calls"] == 500


def test_a_run_past_the_limit_goes_on_in_parts(inside, monkeypatch):
    monkeypatch.setattr("spantally.accounting.engine.MOST_RECORDS", 10)
    for start in (0, 8, 16, 24, 0):
        inside.send(*(call(number, "root", 1, ACME, start=2 * number) for number in range(start, start + 8))).wait(11)
    inside.send(agent("root", None, 32, end=99)).settle()
    assert inside.counted()["input"] == inside.ledger()["input"] == 32
    assert inside.send(agent("remote", "root", 500, start=90)).settle().counted()["input"] == 532


def test_retention_drops_calls_and_keeps_totals(tmp_path):
    inside = Inside(tmp_path, ledger={"retention": "30d"})
    inside.now = time.time()
    inside.restart()
    inside.send(call("old", start=inside.now - NOON - 40 * 86400), call("new", None, 7, trace="u", start=inside.now - NOON))
    before = inside.settle().ledger()
    assert [call.usage.input for call in inside.tidy().calls()] == [7]
    assert inside.rolled_up() == before


def test_a_run_that_cannot_be_resolved_stops_no_other(inside, monkeypatch):
    match = resolve.match
    monkeypatch.setattr(resolve, "match", lambda views, ancestry: 1 / (views[0].view.usage.input - 13) and match(views, ancestry))
    inside.send(*(call(tokens, None, tokens, trace=tokens) for tokens in (11, 12, 13, 14))).settle()
    assert (inside.counted()["input"], inside.causes()["run_failed"]) == (37, 1)
