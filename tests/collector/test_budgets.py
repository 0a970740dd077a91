"""Running totals for policy engines, and budgets from the config."""

import json
import time

import pytest

from support.outside import Listener, Service, eventually
from support.telemetry import NOON, agent, call, joined, span, span_id, tool, trace_id

EUROS = {"gen_ai.usage.cost.amount": 1.5, "gen_ai.usage.cost.currency": "EUR"}


def now(name, tenant, tokens, seconds_ago=0, **labels):
    return call(
        name, None, tokens, {"tenant.id": tenant, **labels}, out=0, trace=name, start=time.time() - NOON - seconds_ago - 1
    )


@pytest.fixture(autouse=True)
def away_from_midnight():
    time.sleep(max(0, 90 - (time.time() + 60) % 86400))


def test_a_trace_and_a_turn_from_the_moment_of_acknowledgement(tmp_path):
    turn = [call("outer", "root", 1000, scope="x", end=9), call("inner", "outer", 1000)]
    below = [
        tool("tool", "outer"),
        agent("helper", "tool"),
        call("sub", "helper", 200, EUROS),
        call("own", "root", 30, model="house"),
    ]
    with Service(tmp_path, runs={"grace": "1h"}) as service:
        unseen = service.api(f"budget?trace_id={trace_id('t')}")
        assert not any(unseen.values())
        service.send(joined(*turn, *below))
        for view in ("outer", "inner"):
            context = service.api(f"budget?trace_id={trace_id('t').upper()}&span_id={span_id(view)}")
            expected = {
                "trace_seen": True, "trace_cumulative_tokens": 1260, "trace_cumulative_cost_usd_micros": 2600,
                "trace_cumulative_cost_eur_micros": 1_500_000, "trace_cumulative_unpriced_calls": 1,
                "span_cumulative_tokens": 1010, "span_cumulative_cost_usd_micros": 2600,
            }  # fmt: skip
            assert expected.items() <= context.items() and unseen.keys() <= context.keys()
            assert {type(value) for value in context.values()} == {int, bool}
            service.crash_and_restart()
        for query in ("", "trace_id=12", f"span_id={span_id('a')}", "tennant=a"):
            assert service.api(f"budget?{query}", status=400)["error"]


def test_a_session_and_a_dimension_include_what_came_before_the_first_question(tmp_path):
    session = {"session.id": "s"}
    with Service(tmp_path) as service:
        service.send(
            joined(
                now("old", "acme", 5, 40 * 86400, **session), *(now(number + 1, "acme", 1, **session) for number in range(700))
            )
        )
        service.settled("calls_total")
        for more in (0, 20):
            context = service.api("budget?session=s&tenant=acme&user=nobody")
            totals = [context[f"{scope}_cumulative_tokens"] for scope in ("session", "tenant_day", "tenant_month", "user_day")]
            assert totals == [705 + more, 700 + more, 700 + more, 0]
            service.crash_and_restart()
            service.send(now("new", "acme", 20, **session))


def test_a_value_gets_the_calls_that_inherit_it_as_soon_as_they_are_acknowledged(tmp_path):
    start = time.time() - NOON
    steps = [(call("a", "root", 5, out=0, start=start), 0), (span("root", None, {"tenant.id": "acme"}), 5)]
    steps += [(now("other", "globex", 900), 5), (call("b", "root", 20, out=0, start=start), 25)]
    with Service(tmp_path, runs={"grace": "1h"}) as service:
        for request, tokens in steps:
            service.send(request)
            assert service.api("budget?tenant=acme")["tenant_day_cumulative_tokens"] == tokens
        assert service.api("budget?tenant=globex")["tenant_day_cumulative_tokens"] == 900


def test_days_are_in_the_configured_time_zone(tmp_path):
    zone_hours = 14 - (time.gmtime().tm_hour + 14 - 1) % 24  # where it is now between one and two at night
    with Service(tmp_path, budgets={"timezone": f"Etc/GMT{-zone_hours:+}"}) as service:
        service.send(now("today", "acme", 1, 3000), now("yesterday", "acme", 20, 7300))
        assert service.api("budget?tenant=acme")["tenant_day_cumulative_tokens"] == 1


def test_a_budget_shows_in_the_api_the_gauges_and_once_on_the_webhook(tmp_path, monkeypatch):
    hook = Listener(lambda _: 500 if hook.tries == 1 else 200)
    monkeypatch.setenv("HOOK", hook.url)
    limits = [{"name": "daily", "per": "tenant", "period": "day", "cost": 5}, {"name": "runaway", "per": "run", "tokens": 10**7}]
    tenant = "<!channel>"
    with Service(
        tmp_path, budgets={"limits": limits, "webhook_url_env": "HOOK"}, metrics={"allow": {"tenant": ["acme"]}}
    ) as service:
        service.send(now("a", tenant, 1_700_000), now("small", "acme", 400_000))
        eventually(lambda: hook.accepted)
        service.send(now("b", tenant, 400_000))
        eventually(lambda: len(hook.accepted) == 2)
        service.stop()
        service.crash_and_restart()
        service.send(now("c", tenant, 400_000), now("d", "big", 10**7))
        eventually(lambda: len(hook.accepted) == 4)

        context = service.api(f"budget?tenant=acme&trace_id={trace_id('d')}")
        assert (
            context["budget_daily_spent_usd_micros"],
            context["budget_daily_exceeded"],
            context["budget_runaway_exceeded"],
        ) == (10**6, False, True)
        gauges = {one.labels["value"]: one.value for one in service.samples() if one.name == "spantally_budget_spent"}
        assert (gauges, service.metric("budget_exceeded_total", budget="daily")) == ({"acme": 1, "other": 25}, 2)
    messages = [json.loads(request.body) for request in hook.accepted]
    assert [(message["value"], message["threshold"]) for message in messages[:2]] == [(tenant, "0.8"), (tenant, "1")]
    assert "&lt;!channel&gt;` has used 4.25 of 5.00 USD" in messages[0]["text"]
    assert {(message["budget"], message["value"]) for message in messages[2:]} == {("daily", "big"), ("runaway", trace_id("d"))}


def test_a_weekly_budget_for_the_whole_company(tmp_path, monkeypatch):
    hook = Listener(lambda _: 200)
    monkeypatch.setenv("HOOK", hook.url)
    limits = [{"name": "everything", "period": "week", "cost": 5, "thresholds": [1]}]
    with Service(tmp_path, budgets={"limits": limits, "webhook_url_env": "HOOK"}) as service:
        service.send(now("old", "acme", 10**7, 8 * 86400), now("a", "acme", 1_200_000), now("b", None, 1_200_000))
        eventually(lambda: hook.accepted)
        service.crash_and_restart()
        context = service.api("budget?tenant=acme")
        assert context["budget_everything_exceeded"] and context["budget_everything_spent_usd_micros"] == 6 * 10**6
        assert context["tenant_week_cumulative_tokens"] == 1_200_000
        assert service.metric("budget_spent", value="all") == 6
    assert "the whole company has used 6.00 of 5.00 USD" in json.loads(hook.accepted[0].body)["text"]
