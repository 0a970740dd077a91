"""What reaches the fleet's ledger, and what comes back from it."""

import random
import time
from contextlib import nullcontext
from datetime import UTC

import psycopg
import pytest

from spantally.problems import Problems
from spantally_collector.config.binding import Binding
from spantally_collector.errors import UserError
from spantally_collector.fleet.alert_claims import CLAIM_SECONDS, Claim
from spantally_collector.maintenance.reprice import reprice
from spantally_collector.query.periods import Period, around
from spantally_collector.reports import open_source
from spantally_collector.store.budget_totals import BudgetTotals
from spantally_collector.store.fleet_progress import backlog_of
from spantally_collector.store.opening import open_ledger
from support.inside import Inside, tiny_limits
from support.inside_fleet import Fleet, Instance, fleet_calls
from support.telemetry import NOON, agent, call, joined, span, trace_id

DAY = 86400


def card(per_million):
    return {
        "prices": {"cards": [{"name": "deal", "when": {"model": "gpt-4o"}, "per_million": {"input": per_million, "output": 0}}]}
    }


def team(name):
    return {"lookups": [{"dimension": "team", "from_dimension": "user", "values": {"ann": name}}]}


def reduced_tokens(postgres):
    return postgres.sql("SELECT coalesce(sum(input_tokens), 0) FROM spantally.totals")[0][0]


def test_a_call_keeps_the_prices_and_lookups_of_the_instance_that_first_stored_it(tmp_path, postgres):
    first = Instance(tmp_path / "first", **card(1), **team("search"))
    second = Instance(tmp_path / "second", **card(7), **team("ads"))
    first.send(call("a", "root", 1000, {"user.id": "ann"}, scope="x")).settle().restart(**card(7), **team("ads")).copy()
    second.send(call("b", "a", 1000, out=30), span("root", None, {"tenant.id": "acme"})).settle().copy()
    (row,) = fleet_calls(first.config)
    assert (row.cost, row.labels["team"], row.labels["tenant"], row.usage.output) == (10**6, "search", "acme", 30)


def test_a_ledger_that_joins_brings_its_rows_as_they_stand_and_its_totals_once(tmp_path, postgres):
    old = call("old", None, 7, trace="old", start=-90 * DAY)
    alone = Inside(tmp_path / "data", ledger={"retention": "60d"}, **card(1))
    alone.send(old, call("a", "root", 1000, scope="x"), agent("g", "gone", 50, trace="u")).settle()
    alone.send(call("b", "a", 1000, cached=400)).settle().apply_retention()
    alone.restart(**card(3))
    reprice(alone.pipeline.ledger, alone.config.rules(Problems()), [], Period(), apply=True)
    alone.database.back_up(tmp_path / "data.backup")
    member = Instance(tmp_path / "data", **card(9))
    member.now = alone.now + 60
    member.replicator.shipper.bytes_at_once = 1
    for _ in range(2):
        assert [row.row() for row in fleet_calls(member.copy().config)] == alone.rows() and len(alone.rows()) == 2
        with open_source(member.config) as source:
            assert sum(found.sums.input_tokens for found in source.slices([], [], Period())) == 1057
        assert reduced_tokens(postgres) == 7
        member.lose_disk()


@pytest.mark.parametrize("is_emptied", [False, True])
def test_instances_fill_postgres_again_when_it_has_lost_commits(tmp_path, postgres, is_emptied):
    with Fleet(tmp_path, 2) as fleet:
        fleet[0].send(call("a", trace=1))
        backup = fleet.settle() and postgres.dump()
        fleet[0].send(call("b", "root", model="o3", trace=2))
        fleet[1].send(span("root", None, {"tenant.id": "acme"}, trace=2), call("c", None, 5, model="gpt-5", trace=3))
        rows = fleet.settle().rows()
        postgres.empty() if is_emptied else postgres.restore(backup)
        with pytest.raises(psycopg.Error) if is_emptied else nullcontext():
            fleet[0].copy()
        fleet[1].restart().copy()
        assert fleet.settle().rows() == rows and len(rows) == 3


def test_a_transaction_that_fails_at_its_end_leaves_nothing_in_memory(tmp_path, postgres):
    with Fleet(tmp_path, 2) as fleet:
        fleet.settle()
        postgres.sql("""
            CREATE FUNCTION spantally.fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
            CREATE TRIGGER fail BEFORE UPDATE OF position ON spantally.receipts EXECUTE FUNCTION spantally.fail()""")
        with pytest.raises(psycopg.errors.DiskFull):
            fleet[0].send(call("a", None, scope="x", trace=1, model="o3")).settle().copy()
        postgres.sql("DROP TRIGGER fail ON spantally.receipts")
        fleet[1].send(call("b", None, scope="y", trace=2, model="o3")).settle().copy()
        assert [(row.emitters, row.terms.route.model) for row in fleet.settle().calls()] == [("x + y", "o3")]


def test_a_run_that_cannot_be_stored_holds_up_no_other_and_is_tried_at_the_next_start(tmp_path, postgres):
    with Fleet(tmp_path, 1) as fleet:
        (instance,) = fleet.settle()
        postgres.sql(f"ALTER TABLE spantally.parts ADD CONSTRAINT fault CHECK (run <> '\\x{trace_id(3)}')")
        instance.send(*(call("a", None, 100 + number, trace=number) for number in range(7)))
        assert len(fleet.settle().calls()) == 6 and backlog_of(instance.pipeline.ledger) == 0
        assert [(cause.name, detail) for cause, _, detail in instance.replicator.take_problems()] == [
            ("fleet_run_failed", trace_id(3))
        ]
        postgres.sql("ALTER TABLE spantally.parts DROP CONSTRAINT fault")
        instance.restart().copy()
        assert fleet.rows() == instance.rows()


def test_a_late_root_on_another_instance_labels_a_long_run(tmp_path, postgres):
    with Fleet(tmp_path, 3, tiny_limits()) as fleet:
        for number in range(30):
            fleet[number % 2].send(call(f"c{number}", "root", 100 + number, start=number))
            fleet.wait(20)
        fleet[2].send(span("root", None, {"tenant.id": "acme"}, end=40))
        assert [row.labels["tenant"] for row in fleet.settle().calls()] == ["acme"] * 30


def test_an_aggregate_gives_other_instances_a_grace_unless_its_own_is_stopping(tmp_path, postgres):
    with Fleet(tmp_path, 2) as fleet:
        fleet[0].send(agent("g", None, 100, end=5))
        assert not fleet.wait(11).calls() and len(fleet[0].calls()) == 1
        fleet[1].send(call("a", "g", 100, start=1)).catch_up().copy()
        fleet.settle()
        assert postgres.sql("SELECT count(*) FROM spantally.parts WHERE entries LIKE '%[-1,%'") == [(0,)]

        fleet[0].send(agent("g", None, 7, trace="u"))
        fleet.wait(11)
        assert not fleet[0].replicator.work(fleet[0].config, finish_at=fleet[0].pipeline.ledger.last_part())
        assert sorted(row.usage.input for row in fleet.calls()) == [7, 100]


def test_one_reprice_reaches_the_fleet_and_each_instance(tmp_path, postgres):
    with Fleet(tmp_path, 2, **card(5)) as fleet:
        for number, instance in enumerate(fleet):
            instance.send(call("a", None, 1000 * (number + 1), trace=number))
        fleet.settle()[0].back_up()
        with open_ledger(fleet[0].config, "write") as ledger:
            reprice(ledger, Inside(tmp_path / "other", **card(1)).config.rules(Problems()), [], Period(), apply=True)
        for _ in range(2):
            assert sorted(row.cost for row in fleet.settle().calls()) == [10**6, 2 * 10**6]
            assert [instance.ledger()["cost"] for instance in fleet] == [10**6, 2 * 10**6]
            assert [instance.counted()["cost"] for instance in fleet] == [5 * 10**6, 10**7]
            fleet[0].lose_disk()


def test_the_fleet_forgets_and_expires_only_when_no_instance_is_catching_up(tmp_path, postgres):
    with Fleet(tmp_path, 2, ledger={"retention": "60d"}) as fleet:
        fleet[0].send(call("a", None, 7, trace=1, start=-90 * DAY), span("idle", trace="idle"))
        fleet[1].send(*(call("b", None, 1, trace=number, start=number - 90 * DAY) for number in range(2, 5)))
        fleet[1].wait(20).wait(4000).replicator.shipper.bytes_at_once = 1
        fleet[1].replicator.work(fleet[1].config)
        fleet[0].wait(20).copy().wait(4100).copy()
        assert reduced_tokens(postgres) == 0
        fleet.settle().wait(3 * DAY)
        assert reduced_tokens(postgres) == 10 and postgres.sql("SELECT count(*) FROM spantally.parts") == [(0,)]

        fleet[1].send(call("a", None, 7, trace=1, start=-90 * DAY))
        assert not fleet.settle().calls()
        assert [cause.name for cause, _, _ in fleet[1].replicator.take_problems()] == ["expired_day"]


def test_long_labels_are_reduced_like_any_others(tmp_path, postgres):
    pick, names = random.Random(1), [f"label{number}" for number in range(8)]
    labels = {name: "".join(chr(pick.randrange(0x4E00, 0x9FFF)) for _ in range(200)) for name in names}
    with Fleet(tmp_path, 1, ledger={"retention": "60d"}, attribution={name: [name] for name in names}) as fleet:
        fleet[0].send(*(call("a", None, 7 + number, labels, trace=number, start=-90 * DAY) for number in range(2)))
        fleet.settle()
    assert postgres.sql("SELECT input_tokens, octet_length(labels) > 4000 FROM spantally.totals") == [(15, True)]


def test_the_snapshot_follows_the_fleets_totals(tmp_path, postgres):
    def spend(instance, name, tenant, tokens):
        instance.send(call(name, None, tokens, {"tenant.id": tenant}, trace=name, start=time.time() - NOON - 1))

    with Fleet(tmp_path, 2) as fleet:
        for instance in fleet:
            instance.now = time.time()
        totals, month = fleet[0].replicator.totals, around(time.time_ns(), "month", UTC)[0]
        spend(fleet[1], "a", "acme", 5)
        assert fleet.wait(20) and totals.age(["tenant"]) > DAY
        BudgetTotals(fleet[0].pipeline.ledger).track(["tenant"], "UTC", time.time_ns())
        assert fleet.wait(1) and totals.spent("tenant", month, "acme").input == 5 and totals.age(["tenant"]) < 60
        assert totals.take_news(9) == {("tenant", "acme")}
        spend(fleet[1], "b", "nul\0byte", 3)
        fleet.wait(20).wait(1)
        assert [totals.spent("tenant", month, name).input for name in ("acme", "nul\0byte")] == [5, 3]
        assert (
            totals.take_news(9) == {("tenant", "nul\ufffdbyte")}
            and not totals.spent("tenant", month, "acme", Binding((("tenant", "globex"),))).calls
        )


def test_a_claim_on_an_alert_lapses_unless_it_was_sent(tmp_path, postgres):
    with Fleet(tmp_path, 2) as fleet:
        one, other = (instance.replicator for instance in fleet)
        assert [one.claim(b"x"), other.claim(b"x"), one.claim(b"x")] == [Claim.GRANTED, Claim.TAKEN, Claim.GRANTED]
        fleet.wait(CLAIM_SECONDS)
        assert [other.claim(b"x"), one.claim(b"x")] == [Claim.GRANTED, Claim.TAKEN]
        other.note_sent([b"x"])
        assert fleet.wait(DAY) and one.claim(b"x") == Claim.SENT


def test_a_ledger_that_a_newer_version_has_taken_over_is_left_alone(tmp_path, postgres):
    with Fleet(tmp_path, 1) as fleet:
        fleet.settle()[0].send(call("a")).settle()
        postgres.sql("UPDATE spantally.format SET version = 99")
        for _ in range(2):
            with pytest.raises(UserError, match="newer spantally"):
                fleet[0].copy()
        assert postgres.sql("SELECT count(*) FROM spantally.parts") == [(0,)]


def test_the_view_of_calls_is_that_of_a_data_folder(tmp_path, postgres):
    with Fleet(tmp_path, 1) as fleet:
        labels = {"tenant.id": "a\\u0000b", "user.id": "ü\\"}
        fleet[0].send(joined(call("a", "root", 100, labels, cached=40), call("b", "root", None, failed=True, start=5)))
        fleet.wait(20)[0].send(span("root", None, {"session.id": "s"}), agent("g", None, 9, trace="u", start=9))
        columns = 'trace_id, call_id, tenant, "user", session, model, outcome, calls, input_tokens, cache_read_tokens, cost_nanos'
        own = fleet.settle()[0].database.execute(f"SELECT {columns} FROM calls ORDER BY time").fetchall()
        assert postgres.sql(f"SELECT {columns} FROM spantally.calls ORDER BY time") == own and len(own) == 3
