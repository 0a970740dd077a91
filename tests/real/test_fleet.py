"""Several instances, the real Collector in front and a real PostgreSQL behind."""

import json
import os
import random
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from spantally_collector.config.load import load_config
from support.harness import CASES, CORPUS, batch, load_case, retag, split
from support.inside_fleet import fleet_calls
from support.outside import Books, Listener, Service, eventually
from support.servers import Collector, Postgres, pgbouncer
from support.telemetry import NOON, agent, call, event, joined, span, trace_id, usage


@pytest.fixture
def postgres(monkeypatch):
    """One of its own, which a test may stop."""
    with Postgres() as server:
        monkeypatch.setenv("SPANTALLY_POSTGRES_URL", server.url)
        yield server


@pytest.fixture
def start_fleet(tmp_path):
    with ExitStack() as stack:

        def start(size=3, **config):
            config = {"ledger": {"postgres": {}}, "budgets": {"track": ["tenant"]}, **config}
            instances = [stack.enter_context(Service(tmp_path / str(number), **config)) for number in range(size)]
            eventually(lambda: instances[0].request("web", "GET", "/api/v1/report").status == 200)
            return instances

        yield start


@pytest.fixture
def fleet(postgres, start_fleet):
    return start_fleet()


def by(name, instance):
    return {row[name]: row["input_tokens"] for row in instance.api(f"report?by={name}")}


def copied(fleet):
    return eventually(lambda: all(one.settled("replica_backlog") == 0 for one in fleet), 90)


def now(name, tokens, **labels):
    return call(name, None, tokens, labels, out=0, trace=name, start=time.time() - NOON - 1)


def test_the_corpus_split_over_three_instances_gives_the_ledger_of_one(tmp_path, postgres, start_fleet):
    pick, config = random.Random(15), {"attribution": {"tenant": ["conformance.tenant"]}}
    records = [record for case in CASES for record in split(retag(load_case(CORPUS / case)[0], case))]
    (tmp_path / "alone").mkdir()
    alone = Books(tmp_path / "alone", *batch(records, 50), **config)
    fleet = start_fleet(**config)

    def replace_disk(instance, backup):
        copied([instance])
        instance.__exit__()
        shutil.rmtree(instance.data)
        if backup:
            shutil.move(backup, instance.data)
        instance.crash_and_restart()

    mishaps = {
        2: lambda: fleet[0].run("backup", tmp_path / "backup"),
        4: fleet[1].crash_and_restart,
        6: lambda: replace_disk(fleet[2], None),
        8: postgres.crash,
        9: fleet[2].crash_and_restart,
        10: postgres.start,
        13: lambda: replace_disk(fleet[0], tmp_path / "backup"),
        16: fleet[0].crash_and_restart,
        18: fleet[1].crash_and_restart,
    }
    records += pick.sample(records, len(records) // 20)  # retries
    pick.shuffle(records)
    for stage in range(20):
        shares = [[], [], []]
        for record in records[stage::20]:
            pick.choice(shares).append(record)
        for instance, share in zip(fleet, shares, strict=True):
            instance.send(*batch(share, 2))
        time.sleep(pick.uniform(0, 0.8))
        mishaps.get(stage, lambda: None)()
    copied(fleet)
    eventually(lambda: postgres.sql("SELECT count(*) FROM spantally.parts WHERE due > 0") == [(0,)])

    expected, found = (fleet_calls(load_config(one.config_file)) for one in (alone, fleet[0]))
    assert [row.row() for row in found] == [row.row() for row in expected] and len(found) > len(CASES)
    assert fleet[1].json("report", "--by", "tenant,agent,model") == alone.json("report", "--by", "tenant,agent,model")


def test_the_fleets_totals_survive_a_kill_and_an_outage(tmp_path, postgres, fleet):
    collector, pick, truth, now = Collector(tmp_path, "fleet.yaml"), random.Random(1), Counter(), time.time() - NOON
    with collector.running(**{f"SPANTALLY_{number}": f"127.0.0.1:{one.ports['grpc']}" for number, one in enumerate(fleet)}):
        for run in range(150):
            tenant, tokens, place = pick.choice(["acme", "globex"]), pick.randint(1, 10**5), {"trace": run, "start": now}
            collector.send(joined(call("a", "g", tokens, scope="x", **place), call("b", "a", tokens, **place)))
            collector.send(joined(agent("g", "root", tokens, **place), span("root", None, {"tenant.id": tenant}, **place)))
            collector.send(event(usage(3) | {"session.id": f"s{run % 5}", "tenant.id": "cli"}, time=now + run / 1000))
            truth.update({tenant: tokens, "cli": 3})
            {40: fleet[1].__exit__, 60: postgres.crash, 90: fleet[1].crash_and_restart, 130: postgres.start}.get(
                run, lambda: time.sleep(0.03)
            )()
        eventually(lambda: by("tenant", fleet[0]) == truth, 90)
    copied(fleet)
    counted = [one.metric("input_tokens_total") for one in fleet]
    assert sum(counted) == truth.total() and all(counted)
    assert len(fleet[0].api("report?by=run_id&where=tenant=cli")) == 5
    assert {row["tenant"]: row["input_tokens"] for row in fleet[2].json("report", "--by", "tenant")} == truth
    assert fleet[2].json("report", "--local")[0]["input_tokens"] == counted[2]
    eventually(lambda: fleet[1].api("budget?tenant=acme")["tenant_month_cumulative_input_tokens"] == truth["acme"])
    assert fleet[1].api("budget?tenant=acme")["fleet_age_seconds"] < 60
    for instance in fleet:
        assert "nested, with equal counts" in instance.run("explain", trace_id(7)).stdout
    assert len(fleet[0].api("runs")["costliest"]) == 10
    (tmp_path / "bill.csv").write_text(f"model,amount\ngpt-4o,{fleet[0].json('report')[0]['cost']}")
    assert fleet[0].json("reconcile", tmp_path / "bill.csv", "--decimal", "point")["within_tolerance"]


def test_a_run_that_is_retried_or_split_over_instances_is_counted_once(postgres, fleet):
    steps = [
        (0, call("a", "g", scope="x", end=3)),
        (1, call("a", "g", scope="x", end=3)),  # a retry
        (1, call("b", "a", cached=40, start=1)),  # its twin
        (2, joined(agent("g", "root", 100, end=8), span("root", None, {"tenant.id": "nul\0byte"}, end=9))),
    ]
    for number, request in steps:
        fleet[number].send(request)
        copied(fleet)
        assert postgres.sql("SELECT count(*), sum(input_tokens) FROM spantally.calls") == [(1, 100)]
    (row,) = fleet[0].json("report", "--by", "tenant")
    assert (row["tenant"], row["cache_read_tokens"]) == ("nul\0byte", 40)


def test_erase_reaches_postgres_and_every_instance(postgres, fleet):
    name = "ann.lee@example.org"
    requests = [call("a", None, 100, {"user.id": name}, trace=number) for number in range(3)]
    for instance, request in zip(fleet, requests, strict=True):
        instance.send(request)
    copied(fleet)
    fleet[0].run("erase", "--user", name)
    eventually(lambda: not any(name.encode() in instance.stored_bytes() for instance in fleet))
    fleet[1].send(requests[2])
    copied(fleet)
    assert by("user", fleet[0]) == {"erased": 300} and name.encode() not in postgres.dump()
    assert name not in fleet[0].run("export").stdout + fleet[0].run("explain", trace_id(2)).stdout


def test_an_instance_rewrites_its_store_once_although_a_report_is_open(postgres, start_fleet):
    name, (one, other) = "ann.lee@example.org", start_fleet(2)
    other.send(call("a", None, 100, {"user.id": name}))
    copied([other])
    with closing(sqlite3.connect(other.data / "spantally.db", isolation_level=None)) as watcher:
        rewrites = lambda: watcher.execute("PRAGMA schema_version").fetchone()[0]  # noqa: E731
        before = rewrites()
        with closing(sqlite3.connect(other.data / "spantally.db", isolation_level=None)) as report:
            report.execute("BEGIN")
            report.execute("SELECT * FROM calls").fetchall()
            one.run("erase", "--user", name)
            eventually(lambda: rewrites() > before)
            other.send(call("b", None, 5, trace="u"))
            eventually(lambda: by("user", one) == {"erased": 100, "unknown": 5})
            time.sleep(3)
        assert rewrites() == before + 1
    eventually(lambda: name.encode() not in other.stored_bytes())


def test_a_restored_postgres_learns_of_an_erasure_again(postgres, start_fleet):
    (instance,) = start_fleet(1)
    instance.send(call("a", None, 100, {"user.id": "ann.lee"}))
    backup = copied([instance]) and postgres.dump()
    instance.run("erase", "--user", "ann.lee")
    instance.stop()
    postgres.restore(backup)
    instance.crash_and_restart()
    eventually(lambda: b"ann.lee" not in postgres.dump())


def test_an_alert_is_sent_once_for_the_fleet_and_outlives_an_outage(postgres, start_fleet, monkeypatch):
    hook = Listener()
    monkeypatch.setenv("HOOK", hook.url)
    limit = {"name": "monthly", "per": "tenant", "period": "month", "tokens": 1000, "thresholds": [1]}
    fleet = start_fleet(budgets={"limits": [limit], "webhook_url_env": "HOOK"})
    for number, instance in enumerate(fleet):
        instance.send(now(f"a{number}", 400, **{"tenant.id": "acme"}))
    eventually(lambda: all(instance.metric("budget_exceeded_total") == 1 for instance in fleet) and hook.accepted)
    postgres.crash()
    for number, instance in enumerate(fleet[:2]):
        instance.send(now(f"b{number}", 2000, **{"tenant.id": "globex"}))
    eventually(lambda: fleet[0].metric("budget_exceeded_total") == 2)
    fleet[0].crash_and_restart()
    postgres.start()
    eventually(lambda: all(instance.metric("budget_exceeded_total") == 2 for instance in fleet) and len(hook.accepted) == 2)
    fleet[2].__exit__()
    shutil.rmtree(fleet[2].data)
    fleet[2].crash_and_restart()
    eventually(lambda: fleet[2].metric("budget_exceeded_total") == 2)
    time.sleep(3)
    assert [json.loads(request.body)["value"] for request in hook.accepted] == ["acme", "globex"]


def test_behind_pgbouncer_with_a_role_that_only_owns_its_schema(tmp_path, postgres, start_fleet, monkeypatch):
    postgres.sql("CREATE ROLE tally LOGIN; REVOKE ALL ON DATABASE postgres FROM PUBLIC")
    postgres.sql("GRANT CONNECT ON DATABASE postgres TO tally")
    with pgbouncer(postgres, "tally") as url:
        monkeypatch.setenv("SPANTALLY_POSTGRES_URL", url)
        books = Books(tmp_path, ledger={"postgres": {}})
        assert "CREATE SCHEMA spantally AUTHORIZATION tally" in books.add(now("early", 1)).stderr
        postgres.sql("CREATE SCHEMA spantally AUTHORIZATION tally")
        fleet = start_fleet(2)
        for number in range(12):
            fleet[number % 2].send(now(f"c{number}", 1000, **{"tenant.id": "acme", "user.id": "ann.lee"}))
            time.sleep(0.5)
        books.add(now("imported", 2))
        copied(fleet)
        books.run("erase", "--user", "ann.lee")
        card = {"name": "deal", "when": {"model": "gpt-4o"}, "per_million": {"input": 1, "output": 0}}
        books.configure(ledger={"postgres": {}}, prices={"cards": [card]})
        books.run("reprice", "--apply")
        rows = books.json("report", "--by", "user")
        assert {row["user"]: row["cost"] for row in rows} == {"erased": "0.012", "unknown": "0.000003"}
        assert len(books.run("export").stdout.splitlines()) == 15
        eventually(lambda: fleet[0].api("budget?tenant=acme")["tenant_month_cumulative_cost_usd_micros"] == 12_000)
        assert not any(instance.metric("problems_total") for instance in fleet)


def test_a_server_that_has_frozen_holds_up_neither_counting_nor_a_stop(postgres, start_fleet):
    (instance,) = start_fleet(1)
    connections = "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'spantally%'"
    frozen = [pid for (pid,) in eventually(lambda: postgres.sql(connections))]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    try:
        instance.send(now("a", 5, **{"tenant.id": "acme"}))
        assert instance.settled("input_tokens_total") == instance.api("budget?tenant=acme")["tenant_month_cumulative_tokens"] == 5
        assert frozen and instance.metric("replica_backlog") > 0 and instance.stop() == 0
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
    instance.crash_and_restart()
    eventually(lambda: by("tenant", instance) == {"acme": 5})


def test_with_no_volume_a_stop_flushes_and_retention_keeps_totals(tmp_path, postgres):
    old = call("old", None, 7, {"user.id": "ann"}, trace="u", start=time.time() - NOON - 90 * 86400)
    with Service(tmp_path / "pod", runs={"grace": "1h"}, ledger={"postgres": {}, "ephemeral": True}) as pod:
        pod.send(call("a", "root", start=time.time() - NOON), old, agent("g", "gone", 20, trace="v", start=time.time() - NOON))
        assert pod.stop() == 0
    assert pod.json("report")[0]["input_tokens"] == 127
    with Service(tmp_path / "keeper", ledger={"postgres": {}, "retention": "30d"}) as keeper:
        eventually(lambda: by("user", keeper) == {"unknown": 120, "expired": 7}, 60)
