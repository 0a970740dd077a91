"""Read tokens that are bound to a dimension other than the tenant. tests/collector/web/test_routes.py looks for leaks."""

import time
from functools import partial

import pytest

from support.outside import Service, eventually, spantally
from support.servers import Postgres
from support.telemetry import NOON, call, joined, span, trace_id

ANN = "ann@example.org"
BINDINGS = {
    "search": {"team": "search"},
    "lead": {"team": "search", "sees_cost": True},
    "staging": {"where": {"env": "staging"}, "user": ANN, "sees_cost": True},
}


def bearer(name):
    return {"Authorization": f"Bearer secret-of-{name}"}


def started(folder, **config):
    folder.mkdir(exist_ok=True)
    for name in BINDINGS:
        (folder / name).write_text(f"secret-of-{name}")
    tokens = [{"file": str(folder / name), "rights": ["read"], **binding} for name, binding in BINDINGS.items()]
    return Service(folder, auth={"tokens": tokens}, attribution={"team": ["team"], "env": ["env"]}, **config)


def calls(first, count, attributes):
    now = time.time() - NOON - 1
    return joined(*(call(number, "root", 10, attributes, start=now + number / 1000) for number in range(first, first + count)))


def test_a_long_run_counts_only_the_tokens_own_calls_as_it_grows_and_is_relabelled(tmp_path):
    with started(tmp_path) as service:

        def spent():
            return service.api(f"budget?trace_id={trace_id('t')}", headers=bearer("search"))["trace_cumulative_calls"]

        for turn in range(4):
            service.send(calls(1000 * turn, 200, {"team": "search"}), calls(1000 * turn + 500, 100, {"team": "ads"}))
            assert spent() == 200 * (turn + 1)
        service.send(calls(9000, 7, {}))
        assert spent() == 800
        service.send(span("root", None, {"team": "search"}))
        eventually(lambda: spent() == 807)


def test_costs_are_hidden_where_calls_may_be_sold_unless_the_token_sees_cost(tmp_path):
    with started(tmp_path, selling=[{"when": {"tenant": "acme"}, "markup_percent": 30}]) as service:
        service.send(calls(0, 1, {"team": "search", "tenant.id": "acme"}))
        service.api("savings", 403, bearer("search"))
        assert service.api("savings", 200, bearer("lead")) == []
        (hidden,), (shown,) = (service.api("report", headers=bearer(name)) for name in ("search", "lead"))
        assert "cost" not in hidden and hidden["price"] == shown["price"] != shown["cost"]


def test_erasure_reaches_the_totals_that_are_kept_for_a_token(tmp_path):
    with started(tmp_path) as service:
        service.send(calls(0, 3, {"env": "staging", "user.id": ANN}), calls(5, 2, {"env": "prod", "user.id": ANN}))
        assert service.api("budget?service=shop", headers=bearer("staging"))["service_month_cumulative_calls"] == 3
        service.stop()
        service.run("erase", "--user", ANN)
        assert ANN.encode() not in service.stored_bytes()


def test_in_a_fleet_a_budget_has_the_tokens_calls_on_every_instance(tmp_path, monkeypatch):
    config = {"ledger": {"postgres": {}}, "budgets": {"track": ["service"]}}
    with Postgres() as postgres:
        monkeypatch.setenv("SPANTALLY_POSTGRES_URL", postgres.url)
        with started(tmp_path / "one", **config) as one, started(tmp_path / "two", **config) as two:
            one.send(joined(calls(0, 3, {"team": "search"}), calls(5, 2, {"team": "ads"})))
            ask = partial(two.api, "budget?service=shop", headers=bearer("search"))
            assert eventually(lambda: ask()["service_month_cumulative_calls"]) == 3 and ask()["fleet_age_seconds"] < 60


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("rights: [read], teem: search", "`teem` is not a dimension. Did you mean `team`?"),
        ("rights: [read], team: ", "give the value that the token is bound to"),
        ("rights: [read], tenant: ", "give the value that the token is bound to"),
        ("rights: [read], where: {team: }", "give the value that the token is bound to"),
        ("rights: [read], team: a, where: {team: b}", "`team` is given twice"),
        ("rights: [read, scrape], team: search", "cannot have the scrape right"),
        ("rights: [read, send], team: search", "only `tenant` binds what a token sends"),
    ],
)
def test_a_mistaken_binding_is_refused(tmp_path, keys, message):
    config = tmp_path / "config.yaml"
    config.write_text(f"attribution: {{team: [team]}}\nauth:\n  tokens:\n    - {{env: TOKEN, {keys}}}\n")
    assert message in spantally("check", "--config", config, status=2).stderr
