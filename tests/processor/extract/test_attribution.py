"""Where a call's dimensions come from."""

import pytest

from spantally import Settings, spend_of
from support.telemetry import call, span

REQUESTER = span("r", attributes={"tenant.id": "requester", "user.id": "ann"})


def attribution(*requests, **config):
    (record,) = spend_of(requests, Settings.from_config(config))
    return record.attribution


def test_the_nearest_ancestor_wins_over_farther_ones_and_the_resource():
    place = {"resource": {"tenant.id": "resource"}}
    chain = [span("r", None, {"tenant.id": "far"}, **place), span("m", "r", {"tenant.id": "near"}, **place)]
    assert attribution(*chain, call("a", "m", **place)).tenant == "near"
    assert attribution(*chain, call("a", "m", 100, {"tenant.id": "own"}, **place)).tenant == "own"


@pytest.mark.parametrize("remote", [True, False])
def test_a_workers_own_tenant_wins_over_its_requesters(remote):
    worker = {"service": "worker", "resource": {"tenant.id": "worker"}}
    found = attribution(REQUESTER, span("job", "r", remote=remote, **worker), call("a", "job", **worker))
    assert (found.tenant, found.user, found.service) == ("worker", "ann", "worker")


def test_inheriting_from_another_process_can_be_turned_off():
    requests = [REQUESTER, call("a", "r", service="worker")]
    assert attribution(*requests).tenant == "requester"
    assert {"tenant", "user"} <= set(attribution(*requests, inheritance={"across_processes": False}).unknowns)


def test_own_keys_replace_the_built_in_ones_and_can_look_inside_json():
    request = call("a", None, 100, {"tenant.id": "ignored", "metadata": '{"org": {"name": "acme"}}', "cc": 42})
    found = attribution(request, attribution={"tenant": ["metadata#org.name"], "cost_center": ["cc"]})
    assert (found.tenant, found["cost_center"]) == ("acme", "42")


def test_a_key_can_be_added_to_the_built_in_ones():
    keys = {"tenant": ["org.slug", "$built_in"], "model": ["$built_in", "deployment"]}
    for attributes, tenant in (({"tenant.id": "usual"}, "usual"), ({"tenant.id": "usual", "org.slug": "own"}, "own")):
        found = attribution(call("a", None, 100, attributes), attribution=keys)
        assert (found.tenant, found.model) == (tenant, "gpt-4o")


def test_lookups_fill_one_dimension_from_another_or_from_a_key():
    lookups = [
        {"dimension": "team", "from_dimension": "user", "values": {"ann": "search"}},
        {"dimension": "account", "from_attribute": "api.key", "values": {"sk-live-1": "research"}},
    ]
    found = attribution(REQUESTER, call("a", "r", 100, {"api.key": "sk-live-1"}), lookups=lookups)
    assert (found.team, found.account) == ("search", "research")


def test_a_credential_in_place_of_a_name_is_not_kept():
    assert attribution(call("a", None, 100, {"user.id": "sk-ant-api03-" + "x1" * 20})).user.startswith("credential-")


def test_a_megabyte_long_value_is_cut_and_stays_distinct():
    one, other = (attribution(call("a", None, 100, {"tenant.id": "x" * 2**20 + end})).tenant for end in "12")
    assert len(one) == 256 and one != other


def test_a_users_own_dialect():
    row = {
        "name": "house",
        "when": {"scope": "house.*", "has": ["tokens.in"]},
        "fields": {"input": ["tokens.in"], "output": ["tokens.out"], "cache_read": ["raw#cached"], "requested_model": ["llm"]},
        "quirks": ["input_excludes_cache"],
    }
    request = span("a", None, {"tokens.in": 10, "tokens.out": "5", "raw": '{"cached": 90}', "llm": "gpt-4o"}, scope="house.ai")
    (record,) = spend_of(request, Settings.from_config({"dialects": [row]}))
    assert (record.usage.input, record.usage.fresh_input, record.usage.output) == (100, 10, 5)
    assert spend_of(request)[0].usage.input == 10


@pytest.mark.parametrize("count", [-1, 2**62, 1e300, "NaN", "many"])
def test_an_impossible_count_is_set_aside_and_the_rest_counts(count):
    (record,) = spend_of(call("a", None, 100, {"gen_ai.usage.output_tokens": count, "gen_ai.usage.cost": 1e30}))
    assert (record.usage.input, record.usage.output, record.cost.provenance) == (100, None, "catalog")
