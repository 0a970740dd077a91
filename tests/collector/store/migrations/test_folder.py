"""A data folder of each earlier format opens whole, and goes on as if this version had written it."""

import gzip
import json
import time

import pytest

from spantally.accounting.engine import Work
from spantally.model.part import Revisit
from spantally_collector.config.model import Config
from spantally_collector.store.database import Database
from spantally_collector.store.opening import upgrade_folder
from support import stored_telemetry as telemetry
from support.inside import Inside
from support.outside import QUICK, Listener, Service, eventually
from support.stores import (
    BUDGET_QUERIES,
    CONFIG,
    FORMATS,
    assert_reports,
    counters_of,
    prices,
    said_before,
    unpack,
    view_of_calls,
)
from support.telemetry import agent, call, span, trace_id

pytestmark = pytest.mark.parametrize("name", FORMATS)
AGES = pytest.mark.parametrize("age", telemetry.AGES)


@pytest.fixture
def store(tmp_path, name):
    """Migrated, hours after it stopped, with its journal resolved. The waits for missing roots have started afresh."""
    folder = unpack(name, tmp_path / "data")
    upgrade_folder(Config.model_validate({**CONFIG, "data_dir": folder}))
    inside = Inside(folder, **CONFIG)
    inside.now = max(time.time(), inside.database.get("clock") + 7200)
    return inside.restart().wait(20)


def of_run(store, trace):
    return [row for row in store.calls() if row.run.hex() == trace_id(trace)]


def test_the_commands_and_the_service_say_what_the_older_version_said(tmp_path, name, monkeypatch):
    before, backend, hook = said_before(name)["folder"], Listener(lambda _: 503), Listener()
    monkeypatch.setenv("HOOK", hook.url)
    service = Service(tmp_path, **CONFIG, forward={"endpoint": backend.url}, runs={"grace": "1h"})
    unpack(name, service.data)
    assert_reports(service, before["reports"])
    assert view_of_calls(service.data) == before["calls"]
    with Database(service.data) as database:
        assert not database.execute("SELECT name FROM sqlite_master WHERE name LIKE 'old%'").fetchall()
    for trace in ("forgotten plain", "forgotten twins owner", "forgotten kept owner", "forgotten lost owner"):
        assert "gpt-4o" in service.run("explain", trace_id(trace)).stdout
    assert "concurrent, with equal counts" in service.run("explain", trace_id("remembered twins owner")).stdout
    assert "unpriced_model" in service.run("status").stdout

    with service:
        for query in BUDGET_QUERIES:
            assert before["budgets"][query].items() <= service.api(f"budget?{query}").items(), query
        counters = counters_of(service)
        for key, value in before["counters"].items():
            journalled = {"calls": 1, "tokens": 29}.get(key.split()[0].removeprefix("spantally_pending_"), 0)
            if "problems" in key or "pending_cost" in key or "outbox" in key:
                assert counters[key] >= value, key
            else:
                assert counters[key] == value + journalled, key
        eventually(lambda: hook.accepted)
        service.send(call("more", None, 5, {"session.id": "remembered chat"}, trace="more"))
        assert service.api("budget?session=remembered%20chat")["budget_chat_exceeded"]
        time.sleep(1.5)
    assert [json.loads(request.body)["value"] for request in hook.accepted] == [trace_id("waiting")] and before["alerts"]


def test_what_waited_for_the_backend_leaves_once_and_what_had_left_does_not(tmp_path, name, monkeypatch):
    backend = Listener()
    monkeypatch.setenv("HOOK", Listener().url)
    service = Service(tmp_path, **CONFIG, forward={"endpoint": backend.url}, runs=QUICK)
    unpack(name, service.data)

    def times_sent(trace):
        return sum(
            gzip.decompress(request.body).count(b"\n\x10" + bytes.fromhex(trace_id(trace))) for request in backend.accepted
        )

    with service:
        service.send(*telemetry.twins("remembered", "twins", 60, 300), call("a", trace="new"))
        # Those without a root get a provisional summary as well.
        expected = {"waiting": 2, "undecided": 2, "journal": 2, "new": 1, "remembered twins owner": 0}
        eventually(lambda: {trace: times_sent(trace) for trace in expected} == expected)
        time.sleep(1)
    assert {trace: times_sent(trace) for trace in expected} == expected


def test_what_was_waiting_settles_and_takes_late_labels(store):
    counted = store.counted()["input"]
    assert store.counted(tenant="journal")["input"] == 19 and store.gauge("pending")["calls"] == 2
    store.send(span("root", None, {"tenant.id": "unsent"}, trace="waiting")).settle()
    assert store.counted(tenant="unsent")["input"] == 200 and store.counted()["input"] == counted + 200 + 230
    assert [row.usage.input for row in of_run(store, "undecided")] == [230] and not any(store.gauge("pending").values())


def test_a_call_below_an_undecided_aggregate_takes_its_place(store):
    store.send(call("a", "g", 230, trace="undecided", start=2010)).settle()
    assert [row.emitters for row in of_run(store, "undecided")] == ["sdk"]


def with_root_of_second_part(store):
    """Format 1 had forgotten it by the time that the run went on."""
    assert sum("tenant" not in row.labels for row in of_run(store, "forgotten plain")) == 1
    store.send(telemetry.made_by_hand("forgotten")[0][0]).settle()
    assert {row.labels["tenant"] for row in of_run(store, "forgotten plain")} == {"forgotten"}
    return store


def test_a_replay_of_everything_changes_nothing(store, name):
    rows, totals, counted = with_root_of_second_part(store).rows(), store.reported(), store.counted()
    for age in telemetry.AGES:
        store.send(*telemetry.recorded(age, said_before(name)["cases"]))
        store.send(*(request for requests in telemetry.made_by_hand(age) for request in requests))
        store.import_(*telemetry.imported(age))
    store.send(*telemetry.half_forgotten(), *telemetry.expired(), telemetry.second_part(), telemetry.journalled()).settle()
    assert [row for row in store.rows() if row not in rows] == [] and len(store.rows()) == len(rows)
    assert (store.reported(), store.counted()) == (totals, counted)


def test_resolving_every_record_again_changes_no_amount_or_label(store):
    def amounts():
        return sorted(
            (row.run, row.id, row.at, row.cost, row.sums().values(), sorted(row.labels.items())) for row in store.calls()
        )

    before, counted, engine = store.settle() and amounts(), store.counted(), store.pipeline.engine
    for part in store.pipeline.ledger.parts_after(0, 1 << 40)[0]:
        with store.database.transaction():
            engine.step(Work(revisits=[Revisit(part.run, part.id, b"", 0)]), store.now)
    store.settle()
    assert ([row for row in amounts() if row not in before], [row for row in before if row not in amounts()]) == ([], [])
    assert store.counted() == counted and {cause for cause in store.causes() if "failed" in cause} == set()


def test_what_stands_for_forgotten_records_is_never_forgotten_itself(store):
    with_root_of_second_part(store).wait(30 * 86400).apply_retention()
    rows = store.rows()
    store.send(*(request for requests in telemetry.made_by_hand("forgotten") for request in requests)).settle()
    assert store.rows() == rows


@AGES
def test_a_late_twin_joins_its_call_at_that_calls_prices(store, age):
    (before,) = of_run(store.restart(**CONFIG | {"prices": prices(9)}), f"{age} erased")
    store.send(call("late", None, 80, scope="z", **telemetry.place(age, "late twin", 55))).settle()
    (after,) = of_run(store, f"{age} erased") + of_run(store, f"{age} late twin")
    assert (after.emitters, after.cost, after.labels["user"]) == ("sdk + z", before.cost, "erased")


@AGES
@pytest.mark.parametrize("session", [False, True])
def test_a_running_total_goes_on_from_the_last(store, age, session):
    store.send(telemetry.running_total(age, 3, 2500, session)).settle()
    assert [row.usage.input for row in of_run(store, f"{age} total {session} 3")] == [500]


@AGES
def test_a_late_aggregate_finds_the_calls_that_account_for_it(store, age):
    before, start = store.settle().ledger(), telemetry.AGES[age]
    store.send(agent("late", None, 1050, trace=f"{age} plain", start=start, end=start + 7))
    store.send(agent("turn", None, 60, {"session.id": f"{age} chat"}, trace="turn", start=start + 49, end=start + 51))
    assert store.settle().ledger() == before


def test_an_aggregate_gives_way_to_a_late_call_in_another_run(store):
    labels = {"session.id": "remembered chat", "tenant.id": "remembered"}
    store.send(call("a", None, 70, labels, **telemetry.place("remembered", "elsewhere", 40))).settle()
    assert not of_run(store, "remembered aggregate")


def test_credit_is_used_up_before_the_counters_grow(store):
    counted, excess = store.settle().counted()["input"], store.gauge("excess")["input"]
    store.send(call("c", "root", 30, **telemetry.place("remembered", "split", 15))).settle()
    assert (store.counted()["input"], store.gauge("excess")["input"]) == (counted, excess - 30)


def test_only_calls_that_todays_settings_would_give_have_todays_revisions(store):
    revisions = store.pipeline.engine.revisions
    (old,), (new,) = of_run(store, "forgotten aggregate"), of_run(store, "remembered aggregate")
    assert (old.price_revision, new.price_revision) == ("", revisions.current_prices)
    assert old.lookup_revision == new.lookup_revision == revisions.current_lookups and old.terms.family == "gpt-4o"


def test_a_run_keeps_how_it_ended_and_its_context(store):
    for age in telemetry.AGES:
        summary = store.pipeline.engine.workspace().run(bytes.fromhex(trace_id(f"{age} plain"))).summary
        assert (summary.ended, summary.context.used) == ("error", 9)


def test_an_erased_user_stays_erased(store):
    store.send(call("a", None, 3, {"user.id": "erased.person"}, trace="again")).settle()
    assert of_run(store, "again")[0].labels["user"] == "erased"
