"""Several instances, the real Collector in front and a real PostgreSQL behind."""

import random
import time
from collections import Counter
from contextlib import ExitStack

import psycopg
import pytest

from support.outside import Service, eventually
from support.servers import Collector, Postgres
from support.telemetry import NOON, agent, call, event, joined, span, trace_id, usage


@pytest.fixture
def postgres(monkeypatch):
    with Postgres() as server:
        monkeypatch.setenv("SPANTALLY_POSTGRES_URL", server.url)
        yield server


@pytest.fixture
def fleet(tmp_path, postgres):
    config = {"ledger": {"postgres": {}}, "budgets": {"track": ["tenant"]}}
    with ExitStack() as stack:
        instances = [stack.enter_context(Service(tmp_path / str(number), **config)) for number in range(3)]
        eventually(lambda: instances[0].request("web", "GET", "/api/v1/report").status == 200)
        yield instances


def by(name, instance):
    return {row[name]: row["input_tokens"] for row in instance.api(f"report?by={name}")}


def copied(fleet):
    return eventually(lambda: all(one.settled("replica_backlog") == 0 for one in fleet))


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
        with psycopg.connect(postgres.url) as connection:
            assert connection.execute("SELECT count(*), sum(input_tokens) FROM spantally.calls").fetchone() == (1, 100)
    (row,) = fleet[0].json("report", "--by", "tenant")
    assert (row["tenant"], row["cache_read_tokens"]) == ("nul\ufffdbyte", 40)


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
    assert by("user", fleet[0]) == {"erased": 300}
    assert name not in fleet[0].run("export").stdout + fleet[0].run("explain", trace_id(2)).stdout


def test_with_no_volume_a_stop_flushes_and_retention_keeps_totals(tmp_path, postgres):
    old = call("old", None, 7, {"user.id": "ann"}, trace="u", start=time.time() - NOON - 90 * 86400)
    with Service(tmp_path / "pod", runs={"grace": "1h"}, ledger={"postgres": {}, "ephemeral": True}) as pod:
        pod.send(call("a", "root", start=time.time() - NOON), old)
        assert pod.stop() == 0
    assert pod.json("report")[0]["input_tokens"] == 107
    with Service(tmp_path / "keeper", ledger={"postgres": {}, "retention": "30d"}) as keeper:
        eventually(lambda: by("user", keeper) == {"unknown": 100, "expired": 7})
