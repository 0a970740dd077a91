"""What is a call, and the flags that tell matching what one record cannot settle alone."""

import pytest

from spantally.model import record as flag
from support.reading import Reading, read_span
from support.telemetry import NOON, call, span, usage

MODEL = {"gen_ai.request.model": "gpt-5"}
LLM = {"openinference.span.kind": "LLM", "llm.model_name": "gpt-5"}
PROOFS = flag.CACHE_PROVEN_APART | flag.CACHE_UNPROVEN | flag.REASONING_PROVEN_APART | flag.REASONING_UNPROVEN


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("work", usage(100, 0, operation="count_tokens")),
        ("anthropic.messages.count_tokens", MODEL | {"gen_ai.usage.input_tokens": 100}),
        ("CountTokens", LLM | {"llm.token_count.prompt": 100}),
        ("tokenize", {"model": "gpt-5", "input_tokens": 100, "total_tokens": 100}),
        ("count_tokens", usage(100, 0)),
        ("work", usage(100) | {"llm.cached": True}),
        ("work", usage(100) | {"step.memoized": True}),
        ("work", usage(100) | {"output.value": {"cache_hit": True, "usage": {"prompt_tokens": 100}}}),
        ("FileObject", LLM),
        ("Batch", LLM | {"output.value": {"id": "batch_1", "usage": {"input_tokens": 9, "output_tokens": 1}}}),
        ("messages.batches.create", LLM),
        ("work", MODEL | {"litellm.call_id": "1", "llm.request.type": "acreate_file"}),
        ("work", MODEL | {"litellm.call_id": "1", "llm.request.type": "aretrieve_batch"}),
        ("work", MODEL | {"gen_ai.operation.name": "fetch_response", "gen_ai.response.id": "resp_1"}),
        ("routing", {"gen_ai.operation.name": "chat"}),
        ("work", usage(100) | {"gateway.cache_hit": True}),
        ("work", usage(100) | {"gateway.cache.status": "HIT"}),
        ("work", usage(100) | {"workflow.is_replaying": "true"}),
    ],
)
def test_what_is_no_call(name, attributes):
    found = read_span(attributes, name)
    assert (found.viewed, found.noted, found.records[0].role) == ([], [], flag.PLAIN)


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("summarize_file", LLM),
        ("get_response", LLM),
        ("batch request", LLM),
        ("batch_embed_contents", LLM | {"llm.token_count.prompt": 100}),
        ("upload_file", usage(100, 0, "text-embedding-3-small")),
        ("retrieve_results", usage(100, 0)),
        ("chat", usage(100, cached=50) | {"llm.cache_hit": True}),
        ("chat", usage(100) | {"prompt_cache_hit": True}),
        ("work", MODEL | {"gen_ai.operation.name": "image_generation"}),
        ("work", MODEL | {"gen_ai.operation.name": "text_to_speech"}),
        ("work", {"model": "gpt-5", "span.type": "llm"}),
    ],
)
def test_what_is_one(name, attributes):
    record = read_span(attributes, name).record
    assert (record.role, record.flags & flag.SHOWN_AGAIN) == (flag.CALL, 0)


def test_a_failure_without_a_model_is_still_a_call():
    assert read_span({"gen_ai.operation.name": "chat"}, failed=True).record.flags == flag.FAILED


def test_a_users_own_role_is_not_overruled():
    row = {"name": "own", "when": {"name": "count_tokens"}, "fields": {"input": ["n"]}}
    assert read_span({"n": 5}, "count_tokens", {"dialects": [row]}).counts == (5, 0, 0, 0, 0)


@pytest.mark.parametrize(
    "marker", [{"gen_ai.operation.name": "fetch_response"}, {"llm.request.type": "aget_responses"}, {"gateway.cache_hit": "true"}]
)
def test_an_answer_with_an_id_is_shown_again(marker):
    counts = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10, "gen_ai.response.id": "resp_1"}
    assert read_span(MODEL | counts | marker).record.flags == flag.SHOWN_AGAIN


def test_a_read_that_only_its_name_shows():
    attributes = usage(100) | {"gen_ai.response.id": "resp_1"}
    assert [read_span(attributes, f"responses.{name}").record.flags for name in ("create", "retrieve")] == [0, flag.SHOWN_AGAIN]


@pytest.mark.parametrize(
    ("more", "flags", "noted"),
    [
        ({}, 0, []),
        ({"cache_read.input_tokens": 60}, flag.CACHE_UNPROVEN, []),
        ({"cache_read.input_tokens": 60, "total_tokens": 120}, flag.CACHE_UNPROVEN, []),
        ({"cache_read.input_tokens": 60, "total_tokens": 180}, flag.CACHE_PROVEN_APART, ["input_excludes_cache"]),
        ({"cache_read.input_tokens": 600}, flag.CACHE_PROVEN_APART, ["input_excludes_cache"]),
        ({"reasoning_tokens": 5}, flag.REASONING_UNPROVEN, []),
        ({"reasoning_tokens": 5, "total_tokens": 120}, 0, []),
        ({"reasoning_tokens": 50}, flag.REASONING_PROVEN_APART, ["output_excludes_reasoning"]),
    ],
)
def test_what_a_records_numbers_prove(more, flags, noted):
    found = read_span(usage(100, 20) | {f"gen_ai.usage.{key}": count for key, count in more.items()})
    assert (found.record.flags, found.noted) == (flags, [(cause, "gen_ai.provider.name=openai") for cause in noted])


def test_what_a_dialect_says_is_no_proof():
    found = read_span(usage(100, cached=600), scope="opentelemetry.instrumentation.bedrock")
    assert (found.counts[0], found.record.flags & PROOFS, found.noted) == (700, 0, [])


def test_a_wrapper_with_only_cache_counts_proves_nothing():
    found = read_span({"gen_ai.usage.cache_read_input_tokens": 600, "gen_ai.usage.cost": 0.1})
    assert (found.record.flags & PROOFS, found.noted) == (0, [])


def test_voltagents_total_is_the_one_to_trust():
    place = {"scope": "@voltagent/core"}
    agent = {"entity.type": "agent", "entity.name": "planner"}
    total = span("a", None, agent | {"usage.prompt_tokens": 300, "usage.completion_tokens": 30}, **place)
    last = {"span.type": "llm", "llm.model": "gpt-5", "llm.usage.prompt_tokens": 200, "llm.usage.completion_tokens": 10}
    found = Reading(total, span("b", "a", agent | last, **place))
    assert [(record.role, record.flags, record.view.usage.input) for record in found.viewed] == [
        (flag.AGENT, flag.TRUSTED_TOTAL, 300),
        (flag.CALL, 0, 200),
    ]


@pytest.mark.parametrize("scope", ["vllm.llm_engine", "sglang server"])
def test_an_inference_servers_span_names_the_program(scope):
    attributes = {"gen_ai.request.id": "chatcmpl-1", "gen_ai.usage.prompt_tokens": 7, "gen_ai.usage.completion_tokens": 1}
    view = read_span(attributes, "llm_request", scope=scope).view
    assert (view.route.provider, view.ids) == (scope.split()[0].split(".")[0], ("chatcmpl-1",))


def test_litellms_alias_is_not_the_model():
    names = {"litellm.call_id": "1", "litellm.model_group": "smart", "gen_ai.response.model": "smart"}
    assert read_span(usage(100, model="claude-sonnet-4-5") | names).view.route.answered == "claude-sonnet-4-5"


@pytest.mark.parametrize(("years", "noted"), [(-25, ["in 2001"]), (-1.9, []), (0, []), (69.5, ["in 2096"])])
def test_an_implausible_date_is_kept_and_reported(years, noted):
    start = round(years * 365.25 * 86400)
    found = Reading(call("a", start=start))
    assert (found.record.start // 10**9, found.noted) == (NOON + start, [("implausible_date", detail) for detail in noted])


def test_spring_ai_1_marks_the_calls_of_a_tool_loop():
    def chat(name, reason, **more):
        return call(
            name, "loop", 100, {"gen_ai.response.finish_reasons": f'["{reason}"]'}, scope="org.springframework.boot", **more
        )

    found = Reading(chat("a", "TOOL_CALLS"), chat("b", "tool_use"), chat("c", "STOP"), chat("d", "TOOL_CALLS", cached=0))
    goes_on = flag.ACCUMULATES | flag.CONTINUES
    assert [record.flags for record in found.viewed] == [goes_on, goes_on, flag.ACCUMULATES, 0]


def test_a_background_response_and_its_polls():
    def request(name, kind, tokens):
        keys = {"litellm.call_id": name, "llm.request.type": kind, "gen_ai.response.id": "resp_1"}
        return span(name, "job", usage(tokens, operation=None) | keys, scope="litellm")

    found = Reading(
        request("create", "aresponses", None), request("early", "aget_responses", None), request("read", "aget_responses", 9)
    )
    assert [(record.flags, record.view.ids, bool(record.view.usage)) for record in found.viewed] == [
        (0, ("resp_1",), False),
        (flag.SHOWN_AGAIN, ("resp_1",), True),
    ]


def test_pipecats_speech_and_its_input_on_anthropic():
    place = {"scope": "pipecat"}
    heard = usage(None, model="whisper-1", operation="stt") | {"metrics.audio_seconds": 3.5}
    spoken = usage(None, model="tts-1", operation="tts") | {"metrics.character_count": 20}
    answer = call("llm", None, 5007, model="claude-sonnet-4-5", provider="anthropic", cached=3400, **place)
    found = Reading(span("stt", None, heard, **place), span("tts", None, spoken, **place), answer)
    assert [(record.view.usage.input, record.view.usage.details) for record in found.viewed] == [
        (None, {"input_audio_seconds": 3.5}),
        (None, {"input_characters": 20}),
        (8407, None),
    ]
