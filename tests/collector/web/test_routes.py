"""Every route of the web port, against every kind of token."""

import asyncio
import json
import time

import pytest

from spantally_collector.config.model import Config
from spantally_collector.server.service import running
from support.outside import Service
from support.telemetry import NOON, call, joined, span, span_id, trace_id

TOKENS = {
    "sender": (["send"], {}),
    "scraper": (["scrape"], {}),
    "reader": (["read"], {}),
    "acme": (["send", "read"], {"tenant": "acme"}),
    "newcomer": (["read"], {"tenant": "newcomer"}),
    "search": (["read"], {"team": "search"}),
    "both": (["read"], {"tenant": "acme", "where": {"team": "search"}}),
    "al": (["read"], {"user": "al"}),
}
GLOBEX = {"tenant.id": "globex", "user.id": "gina", "session.id": "gossip", "gen_ai.agent.name": "gadget", "team": "growth"}
BUDGETS = [
    {"name": "globex_contract", "per": "tenant", "values": ["globex"], "period": "month", "cost": 98765},
    {"name": "cap", "per": "user", "values": ["gina"], "period": "day", "tokens": 87654},
    {"name": "chat", "per": "session", "values": ["gossip"], "tokens": 76543},
    {"name": "partners", "per": "tenant", "values": ["globex", "acme"], "period": "day", "tokens": 500_000},
    {"name": "own", "per": "user", "values": ["al"], "period": "day", "tokens": 600_000},
    {"name": "anyone", "per": "user", "period": "day", "tokens": 700_000},
    {"name": "plan", "per": "team", "values": ["growth"], "period": "month", "tokens": 765_430},
    {"name": "company", "period": "week", "tokens": 987_650},
]
SECRETS = ["globex", "growth", "gina", "gossip", "gadget", "galaxy", "98765", "87654", "76543", "654321", trace_id("theirs")]

# What to ask of each route of the API, to draw out globex's data. A new route fails until it is listed.
QUESTIONS = {
    "/api/v1/about": [""],
    "/api/v1/report": [
        "",
        "?by=tenant,user,session,agent,model,run_id",
        "?by=tenant,user&format=csv",
        "?by=tenant&where=tenant=glob*",
        "?where=tenant=globe&where=user=gin&where=model=galax",
        "?by=user&where=tenant!=acme",
        "?by=team&where=team=grow*",
    ],
    "/api/v1/forecast": ["", "?by=tenant,user&where=tenant=glob*", "?where=tenant=globe&where=user=gin"],
    "/api/v1/period": ["", "?range=this&tz=Asia/Tokyo"],
    "/api/v1/breakdown": ["?by=tenant,user,model&since=1h&compare=previous", "?by=session&per=run_id&where=tenant=glob*"],
    "/api/v1/timeline": ["?by=tenant", "?by=model&where=tenant!=acme", "?by=team&where=team=grow"],
    "/api/v1/why": ["", "?since=1h&where=tenant=glob*", "?where=tenant=globe&where=user=gin"],
    "/api/v1/savings": ["", "?month=this&where=tenant=glob*", "?where=tenant=globe&where=user=gin"],
    "/api/v1/runs": ["", "?where=tenant=glob*", "?search=goss"],
    "/api/v1/runs/{run}": [trace_id("shared"), trace_id("theirs")[:8]],
    "/api/v1/statements": [""],
    "/api/v1/statement": ["?month=this", "?month=this&by=user,model&format=csv", "?month=this&by=session&format=focus"],
    "/api/v1/status": [""],
    "/api/v1/budget": [
        "?tenant=acme",
        "?team=growth",
        "?tenant=globex&user=gina&session=gossip&agent=gadget",
        "?user=al&session=own",
        f"?trace_id={trace_id('theirs')}&span_id={span_id('z')}",
        f"?trace_id={trace_id('shared')}&span_id={span_id('a')}",
    ],
    "/api/v1/budgets": [""],
    "/api/v1/budgets/{budget}": ["anyone", "globex_contract", "cap", "chat", "partners", "plan", "company"],
}
OTHER_RIGHTS = {"/metrics": "scrape", "/healthz": None, "/readyz": None}


def bearer(name):
    return {"Authorization": f"Bearer secret-of-{name}"} if name else {}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    listen = dict.fromkeys(("grpc", "http", "web"), "127.0.0.1:0")

    async def route_table():
        async with running(Config.model_validate({"data_dir": tmp_path_factory.mktemp("data"), "listen": listen})) as service:
            return [route.path for route in service.routes]

    return asyncio.run(route_table())


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    time.sleep(max(0, 90 - (time.time() + 60) % 86400))  # away from midnight
    folder, tokens, now = tmp_path_factory.mktemp("service"), [], time.time() - NOON - 1
    for name, (rights, binding) in TOKENS.items():
        (folder / name).write_text(f"secret-of-{name}")
        tokens.append({"file": str(folder / name), "rights": rights, **binding})
    theirs = joined(
        span("root", None, GLOBEX, trace="shared", start=now),
        call("a", "root", 654321, model="galaxy", out=0, trace="shared", start=now),
        call("z", None, 654321, GLOBEX, model="galaxy", out=0, trace="theirs", start=now),
    )
    own = call("b", "root", 5, {"user.id": "al", "session.id": "own", "team": "search"}, trace="shared", start=now)
    with Service(folder, auth={"tokens": tokens}, budgets={"limits": BUDGETS}, attribution={"team": ["team"]}) as started:
        for request, name in ((theirs, "sender"), (own, "acme")):
            headers = {"Content-Type": "application/json"} | bearer(name)
            assert started.request("http", "POST", "/v1/traces", json.dumps(request), headers).status == 200
        yield started


def urls_of(path):
    return [path.partition("{")[0] + question for question in QUESTIONS.get(path, [""])]


def test_every_route_has_its_questions(paths):
    assert {path for path in paths if path != "/" and not path.startswith("/static/")} == {*QUESTIONS, *OTHER_RIGHTS}


@pytest.mark.parametrize("name", [None, "guess", *TOKENS])
def test_each_route_needs_its_right(service, paths, name):
    for path in [*paths, "/no/such/path"]:
        right = OTHER_RIGHTS.get(path, "read")
        if right is not None and name not in TOKENS:
            expected = {401}
        elif right is not None and (right not in TOKENS[name][0] or (path == "/api/v1/status" and TOKENS[name][1])):
            expected = {403}
        else:
            expected = {200} if path in paths else {404}
        if (name, path) == ("newcomer", "/api/v1/runs/{run}"):
            expected = {400}
        statuses = {service.request("web", method, urls_of(path)[0], headers=bearer(name)).status for method in ("GET", "HEAD")}
        assert statuses == expected, path


def secrets_seen_by(service, name, path):
    replies = [service.request("web", "GET", url, headers=bearer(name)) for url in urls_of(path)]
    assert all(reply.status < 500 for reply in replies)
    text = "".join(f"{reply.headers}{reply.body}" for reply in replies)
    return {secret for secret in SECRETS if secret in text}


@pytest.mark.parametrize("name", ["acme", "newcomer", "search", "both", "al"])
def test_no_route_shows_a_bound_token_anything_of_others(service, paths, name):
    served = [path for path in paths if "/vendor/" not in path]  # "original" has a secret in it
    assert {path: seen for path in served if (seen := secrets_seen_by(service, name, path))} == {}


def test_the_questions_do_draw_the_secrets_out(service):
    assert {secret for path in QUESTIONS for secret in secrets_seen_by(service, "reader", path)} == set(SECRETS)


def test_a_bound_token_still_sees_its_own_limits(service):
    context = service.api("budget?tenant=acme&user=al", headers=bearer("acme"))
    limits = {name: context[f"budget_{name}_limit_tokens"] for name in ("partners", "own", "anyone", "cap")}
    assert limits == {"partners": 500_000, "own": 600_000, "anyone": 700_000, "cap": 0} and context["budget_own_applies"]
    assert not service.api("budget?tenant=globex", headers=bearer("acme"))["budget_partners_applies"]
    assert [budget["name"] for budget in service.api("budgets", headers=bearer("acme"))] == ["partners", "own", "anyone"]
    assert [service.api("about", headers=bearer(name))["has_data"] for name in ("acme", "newcomer")] == [True, False]


@pytest.mark.parametrize("name", ["search", "both", "al"])
def test_a_token_that_is_bound_to_any_dimension_reads_its_own_calls(service, name):
    def ask(path):
        return service.api(path, headers=bearer(name))

    assert [(row["team"], row["input_tokens"]) for row in ask("report?by=team")] == [("search", 5)]
    assert [node["id"] for node in ask(f"runs/{trace_id('shared')}")["nodes"] if node["kind"] == "call"] == [span_id("b")]
    assert [(row["tenant"], row["calls"]) for row in ask("statement?month=this")] == [("acme", 1)]
    context = ask(f"budget?trace_id={trace_id('shared')}&tenant=acme&session=own&team=search")
    scopes = ("trace", "tenant_day", "session", "team_month")
    assert [context[f"{scope}_cumulative_input_tokens"] for scope in scopes] == [5] * 4
    assert [budget["name"] for budget in ask("budgets")] == ["partners", "own", "anyone"]


@pytest.mark.parametrize("name", ["reader", "acme", "newcomer", "search", "both", "al"])
def test_a_token_reads_the_use_of_just_the_budgets_that_it_is_told_of(service, name):
    listed = [budget["name"] for budget in service.api("budgets", headers=bearer(name))]
    replies = {
        one["name"]: service.request("web", "GET", f"/api/v1/budgets/{one['name']}", None, bearer(name)) for one in BUDGETS
    }
    assert [budget for budget, reply in replies.items() if reply.status != 404] == listed


@pytest.mark.parametrize("path", QUESTIONS)
def test_an_unknown_parameter_is_refused(service, path):
    url = urls_of(path)[0]
    reply = service.request("web", "GET", f"{url}{'&' if '?' in url else '?'}tennant=acme", headers=bearer("reader"))
    assert reply.status == 400 and "`tennant` is not" in json.loads(reply.body)["error"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("mnth=2026-12", "Did you mean `month`?"),
        ("tenant=acme", "where=NAME=VALUE"),
        ("month=2026-11&month=2026-12", "Give `month` once."),
        ("format=xml", "json or csv"),
    ],
)
def test_a_mistaken_parameter_gets_advice(service, query, message):
    assert message in service.api(f"report?{query}", 400, bearer("reader"))["error"]
