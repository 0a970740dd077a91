"""The past changes only when asked, and nothing that was acknowledged is dropped."""

import time

import pytest

from spantally_collector.store.journal import unresolved_runs
from spantally_collector.store.ledger import Ledger
from support.inside import Inside, tiny_limits
from support.telemetry import NOON, agent, call, event, joined, span, trace_id, usage

HALF_PRICE = {"cards": [{"name": "half", "discount_percent": 50}]}
ROOT = span("root", attributes={"tenant.id": "acme", "user.id": "ann"}, end=600)


def teams(name):
    return [{"dimension": "team", "from_dimension": "user", "values": {"ann": name}}]


def test_a_late_span_keeps_a_calls_lookups(tmp_path):
    inside = Inside(tmp_path, lookups=teams("search")).send(ROOT, call("a", "root")).settle()
    inside.restart(lookups=teams("ads")).send(span("audit", "root"), call("b", "a", cached=40, scope="x")).settle()
    assert [(call.labels["team"], call.usage.cache_read) for call in inside.calls()] == [("search", 40)]


def test_a_late_twin_keeps_a_calls_prices(inside):
    before = inside.import_(ROOT, call("a", "root")).ledger()
    assert inside.restart(prices=HALF_PRICE).import_(call("b", "a", scope="x")).ledger() == before


def test_a_change_is_a_reversal_and_a_new_entry(inside):
    inside.send(call("a", "root")).settle().send(ROOT).settle()
    assert [(call.sign, call.dimension("tenant")) for call in inside.entries()] == [(1, "unknown"), (-1, "unknown"), (1, "acme")]


def test_importing_again_under_another_config_changes_nothing(inside):
    requests = [ROOT, agent("g", "root", 100), call("a", "g")]
    before = [call.row() for call in inside.import_(*requests).entries()]
    inside.restart(prices=HALF_PRICE, lookups=teams("ads"), attribution={"tenant": ["user.id"]}).import_(*requests)
    assert [call.row() for call in inside.entries()] == before


def test_an_import_takes_no_live_call_from_the_counters(tmp_path):
    inside = Inside(tmp_path, metrics={"allow": {"tenant": ["acme"]}})
    waiting, fresh = call("a", "root"), call("b", None, 20, {"tenant.id": "acme"}, trace="u")
    inside.send(waiting).wait(11).send(fresh).import_(waiting, fresh).send(ROOT).settle()
    assert inside.counted(tenant="acme")["input"] == inside.ledger()["input"] == 120


def test_twins_are_found_across_imports_and_restarts(inside):
    ids = {"gen_ai.response.id": "msg_1"}
    inside.import_(event(usage(100) | ids)).restart().wait(40 * 86400).apply_retention().import_(call("a", None, 100, ids))
    assert inside.ledger()["calls"] == 1


def test_an_aggregate_finds_its_calls_however_long_its_turn_took(inside):
    session = {"session.id": "s"}
    inside.send(event(usage(300) | session, time=5)).settle().restart()
    assert inside.send(agent("g", None, 300, session, end=3 * 3600)).settle().ledger()["input"] == 300


def test_a_replay_is_recognised_after_idle_records_are_forgotten(inside):
    requests = [ROOT, agent("g", "root", 100), call("a", "g"), span("idle", trace="u")]
    before = inside.send(*requests).settle().rows()
    parts, _ = inside.wait(49 * 3600).apply_retention().pipeline.ledger.parts_after(0, 1 << 30)
    assert sum(len(part.records) for part in parts) == 3
    assert inside.send(*requests).settle().rows() == before
    assert inside.send(call("new", "root", 7)).settle().counted()["input"] == 107


def test_aggregates_that_wait_outlast_the_cap_on_records(tmp_path):
    inside = Inside(tmp_path, runs={"remember_bytes": "10KB"})
    inside.send(joined(*(agent(number, "gone", 1, trace=number) for number in range(500)))).wait(11).apply_retention()
    assert inside.settle().counted()["input"] == 500


def test_a_day_that_retention_has_reduced_keeps_its_totals_and_takes_no_replay(tmp_path):
    inside = Inside(tmp_path, ledger={"retention": "30d"})
    inside.now = time.time()
    old = call("old", start=inside.restart().now - NOON - 40 * 86400)
    before = inside.send(old, call("new", None, 7, trace="u", start=inside.now - NOON)).settle().ledger()
    assert [call.usage.input for call in inside.apply_retention().calls()] == [7]
    assert inside.send(old).settle().reported() == inside.counted() == before
    assert inside.causes()["expired_day"] == 1


@pytest.mark.parametrize("root_comes", ["first", "last"])
def test_a_long_run_keeps_its_roots_labels(tmp_path, root_comes):
    inside = Inside(tmp_path, tiny_limits(), metrics={"allow": {"tenant": ["acme"]}})
    turns = [joined(span(f"turn {n}", "root"), call(n, f"turn {n}", 1 + n, start=2 * n)) for n in range(40)]
    for request in [ROOT, *turns] if root_comes == "first" else [*turns, ROOT]:
        inside.send(request).wait(11)
    assert inside.settle().counted(tenant="acme")["calls"] == inside.ledger()["calls"] == 40


def test_costs_that_pass_64_bits_together_lose_no_call(inside):
    dear = {"gen_ai.usage.cost": 9_999_999.0}
    inside.send(joined(*(call(n, "root", 1 + n, dear, start=2 * n) for n in range(1000)))).wait(11).send(ROOT).settle()
    assert inside.counted()["cost"] == inside.ledger()["cost"] == 9_999_999 * 10**12


def test_a_run_that_cannot_be_resolved_stops_no_other_and_is_tried_again(inside, monkeypatch):
    save = Ledger.save

    def faulty(ledger, changes):
        assert not any(part.run.hex() == trace_id(13) for part in changes.new_parts)
        save(ledger, changes)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "save", faulty)
        inside.send(*(call(tokens, None, tokens, trace=tokens) for tokens in (11, 12, 13, 14))).settle()
    assert (inside.counted()["input"], unresolved_runs(inside.database)) == (37, [trace_id(13)])
    assert (inside.restart().settle().counted()["input"], unresolved_runs(inside.database)) == (50, [])
