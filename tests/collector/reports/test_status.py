"""Each kind of advice is applied: its problem goes, the next one shows, and no other number gets worse."""

import json
import random
from itertools import accumulate

import pytest
import yaml

from spantally_collector.reports.status.text import as_text
from support.inside import Inside
from support.outside import Service
from support.telemetry import agent, call, event, span


def problems(status):
    return {problem["cause"]: problem for problem in status["problems"]}


def label(status, name):
    return next((section for section in status["labels"] if section["label"] == name), None)


def follow_all_advice(folder, requests):
    """Returns the rows that were drafted until none was left, and the ledger without and with them."""
    inside = Inside(folder / "first").send(*requests).settle()
    before, config, drafts = inside.ledger(), {"dialects": []}, []
    while draft := next((problem["yaml"] for problem in inside.status()["problems"] if problem["yaml"]), None):
        assert draft not in drafts
        drafts.append(draft)
        config["dialects"] += yaml.safe_load(draft)["dialects"]
        inside.restart(**config)
        assert inside.config.mistakes() == []
    assert inside.status()["problems"] == []
    afresh = Inside(folder / "second", **config).send(*requests).settle()
    assert afresh.status()["problems"] == []
    return config["dialects"], before, afresh.ledger()


def test_a_proven_habit_becomes_a_row_for_that_provider_only(tmp_path):
    claude = {"model": "claude-sonnet-4-5", "provider": "anthropic", "scope": "kit"}
    requests = [
        call("proof", None, 10, cached=500, trace=1, **claude),
        call("unsure", None, 900, cached=500, trace=2, start=10, **claude),
        call("other", None, 700, cached=500, trace=3, start=20, scope="kit"),
        span("count_tokens", None, {"gen_ai.request.model": "claude-sonnet-4-5", "gen_ai.usage.input_tokens": 9}, scope="kit"),
    ]
    (row,), before, after = follow_all_advice(tmp_path, requests)
    assert row["quirks"] == ["input_excludes_cache"]
    assert (before["input"], after["input"], before["calls"], after["calls"]) == (2110, 2610, 3, 3)


def test_a_habit_of_an_emitter_that_names_no_provider_holds_for_that_family_of_models(tmp_path):
    def answer(name, model, thoughts):
        counts = {"model": model, "tokens.in": 100, "tokens.out": 20, "tokens.reasoning": thoughts}
        return event(counts, name="answered", time=name, scope="kit")

    requests = [answer(10, "gemini-2.5-pro", 50), answer(20, "gemini-2.5-flash", 5), answer(30, "gpt-5", 5)]
    _, before, after = follow_all_advice(tmp_path, requests)
    assert (before["output"], after["output"]) == (110, 115)


def test_unread_counts_show_by_their_worth_and_each_gets_a_row_of_its_own(tmp_path):
    requests = [
        call("a", None, 100, {"gen_ai.usage.small_tokens": 7, "gen_ai.usage.large_tokens": 2_000_000}, trace=1),
        call("b", None, 200, {"gen_ai.usage.middling_tokens": 1_000_000}, trace=2, scope="other"),
    ]
    found = problems(Inside(tmp_path / "look").send(*requests).settle().status())["unread_count"]
    assert [(case["detail"], case["worth_usd"]) for case in found["cases"]] == [
        ("gen_ai.usage.large_tokens", "5"),
        ("gen_ai.usage.middling_tokens", "2.5"),
        ("gen_ai.usage.small_tokens", "0.0000175"),
    ]
    rows, before, after = follow_all_advice(tmp_path, requests)
    assert len({row["name"] for row in rows}) == 3 and before == after


def test_the_other_way_to_read_an_unread_count(inside):
    row = {"name": "own", "amends": True, "when": {"scope": "sdk"}, "fields": {"extra_output": ["gen_ai.usage.odd_tokens"]}}
    inside.send(call("a", None, 100, {"gen_ai.usage.odd_tokens": 7}, trace=1)).settle()
    assert list(problems(inside.status())) == ["unread_count"]
    inside.restart(dialects=[row])
    inside.send(call("b", None, 200, {"gen_ai.usage.odd_tokens": 7}, trace=2)).settle()
    assert (inside.status()["problems"], inside.ledger()["output"]) == ([], 27)


def test_a_drafted_row_counts_an_unknown_emitters_calls_and_not_its_free_spans(tmp_path):
    attributes = {"house.model": "gpt-4o", "house.input_tokens": 70}
    requests = [span(name, None, attributes, trace=name, scope="house") for name in ("work", "count_tokens")]
    _, before, after = follow_all_advice(tmp_path, requests)
    assert (before["input"], after["input"], after["calls"]) == (0, 70, 1)


def test_the_size_of_a_prompt_beside_real_calls_is_not_drafted_as_a_call(tmp_path):
    asked = {"house.model": "gpt-4o", "house.input_tokens": 70}
    requests = [span("ask", None, asked, scope="house"), span("got", None, asked | {"house.output_tokens": 7}, scope="house")]
    rows, before, after = follow_all_advice(tmp_path, requests)
    assert len(rows) == 1 and before == after and after["input"] == 70


def test_an_emitter_that_names_a_model_and_yields_no_call(tmp_path):
    silent = span("a", None, {"gen_ai.request.model": "gpt-4o"}, scope="kit")
    inside = Inside(tmp_path / "look").send(silent).settle()
    assert problems(inside.status())["model_without_call"]["worth_usd"] == "0.0045"
    assert inside.send(call("b", trace=2, scope="kit")).settle().status()["problems"] == []
    assert len(follow_all_advice(tmp_path, [silent])[0]) == 1


def test_the_quirk_that_a_total_above_its_parts_suggests(inside):
    inside.send(call("a", None, 100, {"gen_ai.usage.total_tokens": 150}, trace=1)).settle()
    assert "total_hides_reasoning" in problems(inside.status())["total_above_parts"]["advice"]
    inside.restart(dialects=[{"name": "own", "amends": True, "when": {"scope": "sdk"}, "quirks": ["total_hides_reasoning"]}])
    inside.send(call("b", None, 200, {"gen_ai.usage.total_tokens": 250}, trace=2)).settle()
    assert (inside.status()["problems"], inside.ledger()["output"]) == ([], 60)


@pytest.mark.parametrize(("source", "stays"), [(None, False), ("gateway", True)])
def test_a_card_settles_a_disagreement_unless_the_cost_was_reported(inside, source, stays):
    inside.send(call("a", None, 100, {"gen_ai.usage.cost": 9.0, "gen_ai.usage.cost.source": source})).settle()
    assert list(problems(inside.status())) == ["cost_disagrees"]
    inside.restart(prices={"cards": [{"name": "list", "discount_percent": 0}]})
    assert bool(inside.status()["problems"]) == stays


def test_a_price_problem_goes_once_its_card_is_there(inside):
    inside.send(call("a", None, 5, model="house", provider="own")).settle()
    inside.restart(**yaml.safe_load(problems(inside.status())["unpriced_model"]["yaml"].replace("RATE", "1")))
    assert inside.status()["problems"] == []


def runs(number):
    return [
        span("root", None, {"app.customer_id": "secret-name", "http.user_agent": "curl"}, trace=("lost", number)),
        call("a", "root", 100 + number, trace=("lost", number)),
        call("b", None, 200 + number, {"traceloop.association.properties.tenant": "acme"}, trace=("known", number)),
        span("elsewhere", None, {"org.id": "x"}, trace=("other", number), service="billing"),
    ]


def test_the_suggested_attribution_names_the_key_and_keeps_the_known_tenants(inside):
    status = inside.send(*runs(1)).settle().status()
    assert label(status, "tenant")["keys"] == ["app.customer_id"] and label(status, "agent")["keys"] == []
    assert "secret-name" not in json.dumps(status) and "app.customer_id" in as_text(status)

    inside.restart(**yaml.safe_load(label(status, "tenant")["yaml"]))
    after = label(inside.status(), "tenant")
    assert (after["other"], after["keys"], after["yaml"]) == (0, [], None)
    inside.send(*runs(2)).settle()
    tenants = {row.usage.input: row.labels.get("tenant") for row in inside.calls()}
    assert tenants == {101: None, 201: "acme", 102: "secret-name", 202: "acme"}


@pytest.mark.parametrize(
    ("attributes", "resource", "key"),
    [({"metadata": '{"org_slug": "x"}'}, None, "metadata#org_slug"), (None, {"acme.workspace": "x"}, "acme.workspace")],
)
def test_keys_inside_json_and_on_the_resource_are_suggested_too(inside, attributes, resource, key):
    status = inside.send(call("a", None, 100, attributes, resource=resource)).settle().status()
    assert yaml.safe_load(label(status, "tenant")["yaml"]) == {"attribution": {"tenant": ["$built_in", key]}}


def test_each_figure_names_its_window(inside):
    text = as_text(inside.send(call("a", None, 100, {"gen_ai.usage.odd_tokens": 7})).settle().status())
    assert "Emitters, of all time" in text and "Problems of all time" in text and "their labels now" in text
    assert "of 1 calls since 20" in text or "of 1 calls in all time" in text


def test_what_is_stored_and_not_yet_counted_has_been_received(inside):
    assert "Nothing has been received yet" in as_text(inside.status())
    assert "have been received and stored" in as_text(inside.send(call("a")).status())


def test_an_export_that_stores_nothing_has_been_received_too(tmp_path):
    with Service(tmp_path) as service:
        service.send(event({"note": "no call"}, name="started"))
        assert "Nothing has been received" not in service.run("status").stdout


def tool_loop(trace, prompts, answers):
    reasons = ["tool_calls"] * (len(prompts) - 1) + ["stop"]
    return [
        call(turn, "r", prompt, {"gen_ai.response.finish_reasons": reason}, out=answer, trace=trace, start=2 * turn, scope="kit")
        for turn, (prompt, answer, reason) in enumerate(zip(prompts, answers, reasons, strict=True), 1)
    ]


def random_loops(count):
    pick = random.Random(1)
    for _ in range(count):
        answers = [pick.randrange(20, 80) for _ in range(pick.randint(1, 4))] + [pick.randrange(100, 500)]
        growth = [answer + int(pick.lognormvariate(6, 1.2)) for answer in answers[:-1]]
        yield list(accumulate([pick.randrange(500, 3000), *growth])), answers


def test_sums_so_far_are_reported_until_a_row_says_so(tmp_path):
    loops = list(random_loops(20))
    requests = [one for trace, loop in enumerate(loops) for one in tool_loop(trace, *(list(accumulate(side)) for side in loop))]
    inside = Inside(tmp_path / "without").send(*requests).settle()
    (case,) = problems(inside.status())["calls_accumulate"]["cases"]
    assert (case["emitter"], case["count"]) == ("kit", sum(len(prompts) > 2 for prompts, _ in loops))
    assert float(case["worth_usd"]) > 0

    change = {"quirks": ["calls_accumulate"], "fields": {"finish_reason": ["gen_ai.response.finish_reasons"]}}
    rows = [{"name": "kit", "amends": True, "when": {"scope": "kit"}, **change}]
    assert inside.restart(dialects=rows).status()["problems"] == []
    mended = Inside(tmp_path / "with", dialects=rows).send(*requests).settle()
    assert mended.ledger()["input"] == sum(sum(prompts) for prompts, _ in loops)


@pytest.mark.parametrize(
    "loops",
    [
        [([1000, 1200, 1400], [50, 60, 200])],
        [([1000, 2000, 3000, 4000], [50, 100, 150, 200])],
        [([500, 3000, 7000], [20, 40, 300])],
        [([500, 1100], [20, 300])] * 10,
        [([1000, 2200, 3600], [50, 110, 310]), *random_loops(10)],
    ],
)
def test_ordinary_loops_are_not_taken_for_sums(loops, tmp_path):
    requests = [one for trace, loop in enumerate(loops) for one in tool_loop(trace, *loop)]
    assert Inside(tmp_path).send(*requests).settle().status()["problems"] == []


def test_an_agents_totals_over_its_session_are_reported(tmp_path):
    turns = [agent("g", None, total, out=total // 10, trace=total, start=total) for total in (1000, 2200, 3600)]
    inside = Inside(tmp_path).send(*turns).settle()
    assert list(problems(inside.status())) == ["calls_accumulate"]
    row = {"name": "own", "amends": True, "when": {"scope": "app"}, "quirks": ["running_totals"]}
    assert inside.restart(dialects=[row]).status()["problems"] == []
