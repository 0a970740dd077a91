"""Forecasts in budgets, and the webhook for spikes and overruns."""

import json
import time
from datetime import UTC

import pytest

from spantally_collector.budgets.outlook import outlook_of
from spantally_collector.query.periods import HOUR, Period, around, now
from spantally_collector.reports import open_source
from support.outside import Listener, Service, eventually
from support.servers import Postgres
from support.spending import DAY, INCIDENT, LATER, SPIKES, START, Run, Turn, clean_runs, write_ledger
from support.telemetry import NOON, call, joined

ALERTS = {"webhook_url_env": "HOOK", "look_ahead_every": "1s"}


def sent_between(folder, runs, moments, **budgets):
    config, known, sent = write_ledger(folder, runs, budgets=ALERTS | budgets), set(), []
    with open_source(config, max_backlog=None) as source:
        for at in moments:
            alerts = outlook_of(source, config, at, known.__contains__).alerts
            known.update(alert.digest for alert in alerts)
            sent += [json.loads(alert.message) for alert in alerts if alert.message]
    return sent


@pytest.mark.parametrize("name", ["clean", "an agent's burst", "a runaway"])
def test_a_spike_is_sent_once_with_its_cause(tmp_path, name):
    runs = clean_runs(1, Period(START - DAY, LATER.until + 2 * DAY)) + (SPIKES[name][0](1) if name in SPIKES else [])
    sent = sent_between(tmp_path, runs, range(INCIDENT + HOUR - 1, LATER.until + 2 * DAY, 5 * HOUR))
    assert [message["kind"] for message in sent] == ["spike"] * (name in SPIKES)
    assert all(SPIKES[name][1].items() <= message["cause"]["where"].items() for message in sent)


def test_a_weekly_job_is_no_spike(tmp_path):
    jobs = [Run(INCIDENT - weeks * 7 * DAY, {"tenant": "acme"}, "gpt-4o", [Turn(10**7, 0)]) for weeks in range(3)]
    runs = clean_runs(1, Period(START - DAY, INCIDENT + HOUR)) + jobs
    assert sent_between(tmp_path, runs, [INCIDENT + HOUR - 1]) == []


def test_an_overrun_is_sent_once_and_only_for_who_is_on_course_for_it(tmp_path):
    """2.50 a day for acme and a tenth of it for globex, so 75 and 7.50 in November."""
    sizes = {"acme": 10**6, "globex": 10**5}
    runs = [Run(START + day * DAY, {"tenant": who}, "gpt-4o", [Turn(sizes[who], 0)]) for day in range(-7, 16) for who in sizes]
    limits = [
        {"name": "money", "per": "tenant", "period": "month", "cost": 60},
        {"name": "size", "period": "week", "tokens": 7 * 10**6},
    ]
    sent = sent_between(tmp_path, runs, [LATER.until, LATER.until + DAY], limits=limits)
    assert [(one["budget"], one["value"], one["spent"], one["forecast"]) for one in sent] == [
        ("money", "acme", "37.5", "75"),
        ("size", "all", "0", "7700000"),
    ]


def history_and_a_burst():
    """Ten days of 0.25 an hour, and then 25.00 at once."""

    def spent(name, tokens, seconds_ago, agent):
        labels = {"tenant.id": "acme", "gen_ai.agent.name": agent, "user.id": f"{agent}@example.org"}
        return call(name, None, tokens, labels, out=0, trace=name, start=time.time() - NOON - seconds_ago)

    history = [spent(hour, 10**5, 3600 * hour, "writer") for hour in range(1, 240)]
    return joined(*history), joined(*(spent(f"burst {number}", 10**5, 2, "coder") for number in range(100)))


@pytest.fixture
def hook(monkeypatch):
    time.sleep(max(0, 90 - (time.time() + 80) % 86400))  # away from midnight
    listener = Listener()
    monkeypatch.setenv("HOOK", listener.url)
    return listener


def test_the_service_sends_a_spike_once_across_a_restart_and_forecasts_its_budgets(tmp_path, hook):
    limit = {"name": "monthly", "per": "tenant", "values": ["acme"], "period": "month", "cost": 10**4}
    with Service(tmp_path, budgets=ALERTS | {"limits": [limit]}) as service:

        def listed():
            return service.api("budgets")[0]["highest"][0]

        assert service.api("forecast") == [] and listed()["forecast"] is None
        service.send(*history_and_a_burst())
        eventually(lambda: hook.accepted)
        service.crash_and_restart()
        found = eventually(lambda: listed()["forecast"] and listed())
        (row,), context = service.api("forecast?by=tenant&where=tenant=ACME"), service.api("budget?tenant=acme")
        gauge = service.metric("budget_forecast", estimate="expected")
        time.sleep(2)
    to_come = 6 * (around(now(), "month", UTC)[1].until - now()) / DAY
    ends = [float(row["forecast"]), float(found["forecast"]), context["budget_monthly_forecast_usd_micros"] / 1e6, gauge]
    assert ends == pytest.approx([float(found["spent"]) + to_come] * 4, abs=0.1)
    (message,) = (json.loads(request.body) for request in hook.accepted)
    assert (message["kind"], message["value"], message["cause"]["where"]["agent"]) == ("spike", "acme", "coder")
    assert "agent `coder`, up 25.00 USD, mostly from more calls" in message["text"]


def test_an_unsent_alert_goes_when_the_user_in_its_cause_is_erased(tmp_path, hook):
    hook.answer = lambda _: 500
    with Service(tmp_path, budgets=ALERTS, attribution={"agent": ["none"]}) as service:
        service.send(*history_and_a_burst())
        eventually(lambda: hook.tries)
        service.stop()
        assert b"user `coder@example.org`" in service.stored_bytes()
        service.run("erase", "--user", "coder@example.org")
        assert b"coder@example.org" not in service.stored_bytes()


def test_in_a_fleet_one_instance_looks_ahead_for_all(tmp_path, hook, monkeypatch):
    config = {"ledger": {"postgres": {}}, "budgets": ALERTS | {"limits": [{"name": "all", "period": "week", "cost": 10**4}]}}
    with Postgres() as postgres:
        monkeypatch.setenv("SPANTALLY_POSTGRES_URL", postgres.url)
        with Service(tmp_path / "one", **config) as one, Service(tmp_path / "two", **config) as two:
            for instance, request in zip((one, two), history_and_a_burst(), strict=True):
                instance.send(request)
            eventually(lambda: hook.accepted and all(each.metric("budget_forecast", estimate="low") for each in (one, two)), 60)
            assert sum((instance.data / "fleet-entries").is_dir() for instance in (one, two)) <= 1
            postgres.sql("DELETE FROM spantally.alert_claims WHERE NOT is_sent")  # as when the one that looks has gone
            time.sleep(5)
    assert len(hook.accepted) == 1
