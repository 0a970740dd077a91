"""Usage, ids, tiers and billed tools inside captured responses and requests."""

import json

import pytest

from spantally.model.record import SHOWN_AGAIN
from support.reading import Reading, read_span
from support.telemetry import span

LLM = {"openinference.span.kind": "LLM", "llm.model_name": "some-model"}
COUNTED = LLM | {"llm.token_count.prompt": 1000, "llm.token_count.completion": 200}
CHAT = {
    "id": "chatcmpl-abc123",
    "model": "gpt-5",
    "usage": {
        "prompt_tokens": 1000,
        "completion_tokens": 200,
        "total_tokens": 1200,
        "prompt_tokens_details": {"cached_tokens": 600, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 50, "accepted_prediction_tokens": 9},
    },
}
ANTHROPIC = {
    "input_tokens": 400,
    "cache_read_input_tokens": 600,
    "output_tokens": 200,
    "output_tokens_details": {"thinking_tokens": 50},
}
GEMINI = {"promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 150, "thoughtsTokenCount": 50}
LANGCHAIN = {"input_tokens": 1000, "output_tokens": 200, "total_tokens": 1200, "input_token_details": {"cache_read": 600}}
ANSWERS = {
    "openai": CHAT,
    "anthropic": {"id": "msg_abc123", "usage": ANTHROPIC},
    "gemini": {"usageMetadata": GEMINI},
    "gemini with tools": {
        "usageMetadata": GEMINI | {"promptTokenCount": 900, "toolUsePromptTokenCount": 100, "totalTokenCount": 1200}
    },
    "deepseek": {
        "usage": {
            "prompt_cache_hit_tokens": 600,
            "prompt_cache_miss_tokens": 400,
            "completion_tokens": 200,
            "reasoning_tokens": 50,
        }
    },
    "pi": {"usage": {"input": 400, "cacheRead": 600, "output": 200, "reasoning": 50, "totalTokens": 1200}},
    "opencode": {"info": {"tokens": {"input": 400, "output": 150, "reasoning": 50, "cache": {"read": 600, "write": 0}}}},
    "ai sdk": {
        "usage": {
            "inputTokens": {"total": 1000, "noCache": 400, "cacheRead": 600},
            "outputTokens": {"total": 200, "reasoning": 50},
        }
    },
    "langchain": {
        "generations": [[{"message": {"kwargs": {"usage_metadata": LANGCHAIN | {"output_token_details": {"reasoning": 50}}}}}]]
    },
    "chunks": [{"choices": []}, CHAT],
    "events": f"data: {{}}\n\ndata: {json.dumps(CHAT)}\n\ndata: [DONE]",
    "repr": repr(CHAT),
    "twice encoded": json.dumps(json.dumps(CHAT)),
    "an object": "ChatCompletion(id='c', choices=[Choice(index=0)], created=7, usage=CompletionUsage(completion_tokens=200, "
    "prompt_tokens=1000, completion_tokens_details=Details(audio_tokens=None, reasoning_tokens=50), "
    "prompt_tokens_details=Details(cached_tokens=600)), input_tokens=5)",
    "huge": {"data": [{"b64_json": "a" * 2**21}], **CHAT},
}


@pytest.mark.parametrize("vendor", ANSWERS)
def test_each_vendors_usage_object(vendor):
    found = read_span(LLM | {"output.value": ANSWERS[vendor]})
    assert (found.counts, found.noted) == ((1000, 200, 600, 0, 50), [])


@pytest.mark.parametrize(
    ("answer", "counts", "details"),
    [
        ({"prompt_eval_count": 9, "eval_count": 2, "eval_duration": 10**9}, (9, 2, 0, 0, 0), None),
        (
            {
                "meta": {
                    "billed_units": {"input_tokens": 9, "output_tokens": 2},
                    "tokens": {"input_tokens": 90, "output_tokens": 2},
                }
            },
            (9, 2, 0, 0, 0),
            None,
        ),
        ({"meta": {"billed_units": {"search_units": 1}}}, (0, 0, 0, 0, 0), {"rerank_searches": 1}),
        ({"usage_info": {"pages_processed": 3, "doc_size_bytes": 9}}, (0, 0, 0, 0, 0), {"input_document_pages": 3}),
        ({"text": "Hi", "usage": {"type": "duration", "seconds": 4}}, (0, 0, 0, 0, 0), {"input_audio_seconds": 4}),
        (
            {
                "usage": {
                    "inputTokens": 9,
                    "outputTokens": 2,
                    "cacheWriteInputTokens": 5,
                    "totalTokens": 16,
                    "cacheDetails": [{"ttl": "1h", "inputTokens": 5}],
                }
            },
            (14, 2, 0, 5, 0),
            {"cache_write_1h_tokens": 5},
        ),
        (
            {
                "usageMetadata": {
                    "promptTokenCount": 9,
                    "candidatesTokenCount": 2,
                    "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 7}],
                }
            },
            (9, 2, 0, 0, 0),
            {"input_audio_tokens": 7},
        ),
    ],
)
def test_less_usual_objects(answer, counts, details):
    found = read_span(LLM | {"output.value": answer})
    assert (found.counts, found.view.usage.details, found.noted) == (counts, details, [])


@pytest.mark.parametrize("as_json", [False, True])
def test_a_span_with_its_own_counts_takes_only_what_it_lacks(as_json):
    searches = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")]
    answer = {"id": "resp_abc123", "output": [*searches, {"id": "msg_1"}], "service_tier": "flex", "usage": CHAT["usage"]}
    found = Reading(span("a", None, COUNTED | {"output.value": json.dumps(answer)}), as_json=as_json)
    assert (found.counts, found.view.usage.details) == ((1000, 200, 600, 0, 50), {"web_searches": 2})
    assert (found.view.ids, found.view.route.tier, found.view.route.model) == (("resp_abc123",), "flex", "some-model")


def test_an_object_with_other_counts_is_of_another_call():
    answer = {"service_tier": "flex", "usage": {"prompt_tokens": 5, "completion_tokens": 6, "cost": 9.0}}
    found = read_span(COUNTED | {"output.value": answer})
    assert (found.counts, found.view.route.tier, found.view.claim) == ((1000, 200, 0, 0, 0), None, None)


def test_what_the_model_wrote_is_not_usage():
    answer = {"choices": [{"message": {"content": json.dumps(CHAT), "tool_calls": [{"arguments": CHAT}]}}], "request": CHAT}
    assert read_span(LLM | {"output.value": answer}).counts is None


@pytest.mark.parametrize(("served", "tier"), [(None, "priority"), ("default", "default")])
def test_the_tier_that_was_asked_for_holds_unless_the_answer_names_another(served, tier):
    attributes = {"llm.invocation_parameters": {"service_tier": "priority"}, "output.value": CHAT | {"service_tier": served}}
    assert read_span(COUNTED | attributes).view.route.tier == tier


def test_anthropics_compaction_region_and_speed():
    passes = [{"type": "compaction", "input_tokens": 5000, "output_tokens": 70}, {"type": "message", **ANTHROPIC}]
    answer = {"usage": ANTHROPIC | {"iterations": passes, "inference_geo": "us", "speed": "fast"}}
    for attributes in (LLM, COUNTED, LLM | {"llm.token_count.prompt": 6000, "llm.token_count.completion": 270}):
        found = read_span(attributes | {"output.value": answer})
        assert (found.counts, found.view.route.region, found.view.route.speed) == ((6000, 270, 600, 0, 50), "us", "fast")


@pytest.mark.parametrize(
    ("costs", "amount"),
    [
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost_in_usd_ticks": 5 * 10**9}, 0.5),
    ],
)
def test_a_gateways_cost_is_reported(costs, amount):
    claim = read_span(COUNTED | {"output.value": {"usage": CHAT["usage"] | costs}}).view.claim
    assert (claim and (claim.amount / 1e9, claim.provenance)) == (amount and (amount, "reported"))


def test_an_answer_from_langchains_own_cache_is_no_new_call():
    message = {"id": "lc_run--1", "usage_metadata": LANGCHAIN | {"total_cost": 0}}
    assert read_span(COUNTED | {"output.value": {"generations": [[{"message": {"kwargs": message}}]]}}).viewed == []


def test_an_unknown_emitter_that_only_keeps_the_answer():
    made = read_span({"acme.response": CHAT}, "llm.request")
    assert (made.counts, made.view.route.model, made.record.flags & SHOWN_AGAIN) == ((1000, 200, 600, 0, 50), "gpt-5", 0)
    passed_on = read_span({"acme.result": CHAT}, "save")
    assert (passed_on.view.ids, passed_on.record.flags & SHOWN_AGAIN) == (("chatcmpl-abc123",), SHOWN_AGAIN)
    assert read_span({"acme.result": {"usage": "heavy", "tokens": [1, 2]}}, "save").viewed == []


def test_langchains_buckets_for_a_tier_and_for_cache_lifetimes():
    details = {"input_token_details": {"flex": 400, "flex_cache_read": 600}, "output_token_details": {"flex": 200}}
    found = read_span(COUNTED | {"langsmith.metadata.usage_metadata": LANGCHAIN | details})
    assert (found.counts, found.view.route.tier) == ((1000, 200, 600, 0, 0), "flex")
    buckets = {"input": 100, "input_cache_creation": 0, "input_ephemeral_1h_input_tokens": 500, "output": 10, "total": 610}
    found = read_span({"langfuse.observation.type": "generation", "langfuse.observation.usage_details": buckets})
    assert (found.counts, found.view.usage.details) == ((600, 10, 0, 500, 0), {"cache_write_1h_tokens": 500})


def test_anthropics_object_shows_that_an_input_left_out_the_cache():
    attributes = COUNTED | {"llm.token_count.prompt": 4000, "llm.token_count.prompt_details.cache_read": 600}
    answer = {"usage": {"input_tokens": 4000, "cache_read_input_tokens": 600, "output_tokens": 200}}
    assert read_span(attributes | {"output.value": answer}).counts[0] == 4600


def test_counts_and_a_model_in_two_objects():
    found = read_span(
        {"acme.metrics": {"prompt_tokens": 9, "completion_tokens": 2, "tokens": 11}, "acme.metadata": {"model": "gpt-5"}}, "llm"
    )
    assert (found.counts, found.view.route.model) == ((9, 2, 0, 0, 0), "gpt-5")


def test_bedrocks_tier_and_latency():
    answer = {"usage": {"inputTokens": 1000}, "serviceTier": {"type": "flex"}, "performanceConfig": {"latency": "optimized"}}
    route = read_span(COUNTED | {"output.value": answer}).view.route
    assert (route.tier, route.speed) == ("flex", "optimized")


def test_images_speech_and_transcription():
    drawn = LLM | {"llm.model_name": "dall-e-3", "output.value": {"data": [{"url": "a"}, {"url": "b"}]}}
    assert read_span(drawn).view.usage.details == {"output_images": 2}
    speech = {"openinference.span.kind": "LLM", "llm.invocation_parameters": {"model": "tts-1", "input": "Grüß dich"}}
    assert read_span(speech).view.usage.details == {"input_characters": 9}
    heard = LLM | {"llm.model_name": "whisper-1", "output.value": {"text": "Hi", "duration": 8.47}}
    assert read_span(heard).view.usage.details == {"input_audio_seconds": 8.47}


@pytest.mark.parametrize(
    "answer",
    [
        '{"usage": {"input_tokens": -5, "output_tokens": 1e999}}',
        '{"usage": {"input_tokens": NaN, "output_tokens": 1' + "0" * 400 + "}}",
        '{"usage": ' * 5000,
        "{'usage': {1: 2, 'input_tokens': [{'modality': None}]}, (): 3}",
        json.dumps({"usage": {f"k{number}_tokens": 0 for number in range(5000)}}),
    ],
    ids=range(5),
)
def test_a_faulty_object_costs_only_itself(answer):
    assert read_span(LLM | {"output.value": answer}).counts is None


@pytest.mark.parametrize(
    ("more", "modifiers"),
    [
        ({"ai.request.providerOptions": {"openai": {"serviceTier": "flex"}}}, ("flex", None, None)),
        ({"llm.invocation_parameters": {"speed": "fast", "extra_body": {"inference_geo": "us"}}}, (None, "fast", "us")),
        ({"llm.invocation_parameters": '{"service_tier": "flex", "tools": [{"na'}, ("flex", None, None)),
        ({"input.value": {"messages": [{"content": "Is service_tier: flex cheaper?"}]}}, (None, None, None)),
        ({"output.value": {"id": "resp_abc123", "service_tier": "flex"}}, ("flex", None, None)),
        (
            {
                "llm.invocation_parameters": {"speed": "fast"},
                "output.value": {"usage": {"input_tokens": 1000, "speed": "standard"}},
            },
            (None, "standard", None),
        ),
    ],
)
def test_what_moves_a_price_in_a_request_or_in_an_answer_without_usage(more, modifiers):
    route = read_span(COUNTED | more).view.route
    assert (route.tier, route.speed, route.region) == modifiers


GROUNDED = {"candidates": [{"groundingMetadata": {"webSearchQueries": ["a", "", "b", "a"]}}], "usageMetadata": GEMINI}


@pytest.mark.parametrize(
    ("model", "answer", "details"),
    [
        ("gpt-5", {"output": [{"type": "web_search_call"}]}, {"web_searches": 1}),
        ("gpt-5", CHAT | {"output": [{"type": "code_interpreter_call"}]}, {"code_executions": 1}),
        ("gemini-2.5-pro", GROUNDED, {"web_searches": 1}),
        ("gemini-3-pro", GROUNDED, {"web_searches": 2}),
    ],
)
def test_further_billed_tools(model, answer, details):
    assert read_span(COUNTED | {"llm.model_name": model, "output.value": answer}).view.usage.details == details


def test_an_advisors_tokens_are_reported():
    advice = {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 5000, "output_tokens": 0}
    found = read_span(COUNTED | {"output.value": {"usage": {"input_tokens": 1000, "iterations": [advice]}}})
    assert found.noted == [("unread_count", "output.value#usage.iterations.input_tokens")]


def test_a_model_in_the_metadata_beside_a_usage_object():
    found = read_span({"braintrust.metrics": CHAT["usage"], "braintrust.metadata": {"model": "gpt-5"}})
    assert (found.counts, found.view.route.model) == ((1000, 200, 600, 0, 50), "gpt-5")


def test_other_things_have_metrics_too():
    found = read_span({"etl.metrics": {"input": 100, "output": 90}})
    assert (found.viewed, found.noted) == ([], [])
    assert read_span({"model": "gpt-5", "llm.stats": {"input_tokens": 100, "output_tokens": 90}}).counts[:2] == (100, 90)
    row = {"name": "own", "when": {"has": ["etl.metrics"]}, "fields": {"usage": ["etl.metrics"]}}
    assert read_span({"etl.metrics": {"input": 100, "output": 90}}, config={"dialects": [row]}).counts[:2] == (100, 90)
