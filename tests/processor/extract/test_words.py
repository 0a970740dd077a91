"""Counts, models and labels under keys that no row names."""

import pytest

from spantally.model.record import AGENT, CALL, PLAIN
from support.reading import Reading, read_span
from support.telemetry import event, usage

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5"}


@pytest.mark.parametrize(
    "keys",
    [
        "prompt_tokens completion_tokens cached_tokens cache_write_tokens reasoning_tokens model",
        "inputTokens outputTokens cachedInputTokens cacheWriteTokens thinkingTokens modelName",
        "acme.tokens.in acme.tokens.out acme.tokens.cache.read acme.tokens.cache.write acme.tokens.reasoning acme.model.id",
        "LLM_INPUT_TOKENS LLM_OUTPUT_TOKENS LLM_CACHE_HIT_TOKENS LLM_CACHE_CREATION_TOKENS LLM_REASONING_TOKENS LLM_MODEL",
        "inputtokens OUTPUTTOKENS cachedinputtokens cachewritetokens reasoningtokencount model.identifier",
        "api.prefill_tokens api.decode_tokens context_cache_tokens cache_write_tkns think_tokens model_slug",
        "usage.input usage.output usage.cache_read usage.cache_write usage.reasoning llm.name",
        "tokens-prompt tokens-completion tokens-cached tokens-written-to-cache tokens-thinking ai-model",
        "$ai_input_tokens $ai_output_tokens $ai_cache_read_tokens $ai_cache_creation_tokens $ai_reasoning_tokens $ai_model",
        "num_request_tokens num_response_tokens num_cached_tokens num_cache_write_tokens num_reasoning_tokens response.model",
        "llm.usage.prompt_tokens llm.usage.completion_tokens llm.usage.prompt_tokens_details.cached_tokens "
        "llm.usage.prompt_tokens_details.cache_write_tokens llm.usage.completion_tokens_details.reasoning_tokens llm.model",
        "x.input.token.count x.output.token.count x.cached.token.count x.cache.write.token.count x.reasoning.token.count x.model",
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_ordinary_spellings_in_any_order(keys, order):
    pairs = list(zip(keys.split(), [1000, "200", 600.0, 100, 50, "gpt-5"], strict=True))
    found = read_span(dict(pairs[::order]))
    assert (found.record.role, found.counts, found.view.route.model) == (CALL, (1000, 200, 600, 100, 50), "gpt-5")
    assert found.noted == []


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"cached_tokens": 60, "total_tokens": 120}, (100, 20, 60, 0, 0)),
        ({"cached_tokens": 60, "total_tokens": 180}, (160, 20, 60, 0, 0)),
        ({"reasoning_tokens": 5, "total_tokens": 125}, (100, 25, 0, 0, 5)),
        ({"thoughts_tokens": 5}, (100, 25, 0, 0, 5)),
        ({"thoughts_tokens": 5, "total_tokens": 120}, (100, 20, 0, 0, 5)),
        ({"cache_read_input_tokens": 60}, (160, 20, 60, 0, 0)),
        ({"cache_read_input_tokens": 60, "total_tokens": 120}, (100, 20, 60, 0, 0)),
        ({"input_audio_tokens": 30, "total_tokens": 120}, (100, 20, 0, 0, 0)),
        ({"input_audio_tokens": 30, "total_tokens": 150}, (130, 20, 0, 0, 0)),
        ({"output_image_tokens": 300}, (100, 320, 0, 0, 0)),
        ({"tool_use_prompt_tokens": 7, "cached_tokens": 60, "total_tokens": 127}, (107, 20, 60, 0, 0)),
        ({"system_prompt_tokens": 7, "total_tokens": 120}, (100, 20, 0, 0, 0)),
        ({"orchestration_output_tokens": 7, "total_tokens": 127}, (100, 27, 0, 0, 0)),
        ({"compaction_input_tokens": 50, "compaction_output_tokens": 5}, (150, 25, 0, 0, 0)),
        ({"compaction_input_tokens": 50, "compaction_output_tokens": 5, "total_tokens": 175}, (150, 25, 0, 0, 0)),
        ({"compaction_input_tokens": 50, "compaction_output_tokens": 5, "total_tokens": 120}, (100, 20, 0, 0, 0)),
        ({"compaction_input_tokens": 500, "compaction_output_tokens": 5, "total_tokens": 120}, (600, 25, 0, 0, 0)),
        ({"usage.details.compaction_input_tokens": 50}, (100, 20, 0, 0, 0)),
        ({"cache_write_1h_tokens": 30, "cache_write_5m_tokens": 10}, (100, 20, 0, 40, 0)),
    ],
)
def test_a_total_tells_a_part_from_an_addition_and_the_spelling_does_without_one(counts, expected):
    found = read_span({"model": "gpt-5", "input_tokens": 100, "output_tokens": 20, **counts})
    assert found.counts == expected
    assert {cause for cause, _ in found.noted} <= {"input_excludes_cache", "output_excludes_reasoning"}


@pytest.mark.parametrize(
    "key",
    [
        "gen_ai.request.max_tokens", "llm.estimated_input_tokens", "context_window_tokens", "context.tokens", "tokens_per_second",
        "thinking.budget_tokens", "ratelimit.remaining_input_tokens", "time_to_first_token", "compaction.pre_tokens",
        "session.cumulative_output_tokens", "cache.tokens_saved", "auth.token", "next_page_token", "llm.messages.0.tokens",
    ],
)  # fmt: skip
def test_estimates_limits_and_sizes_are_not_usage(key):
    beside = read_span(usage(100, 20) | {key: 5000})
    assert (beside.counts, beside.noted) == ((100, 20, 0, 0, 0), [])
    alone = read_span({key: 5000})
    assert (alone.viewed, alone.noted) == ([], [])


def test_words_fill_in_beside_a_rows_keys():
    more = {"gen_ai.usage.cached_tokens": 60, "acme.thinking_tokens": 5, "gen_ai.usage.input_audio_tokens": 30}
    found = read_span(usage(100, 20) | more | {"acme.service_tier": "Flex", "acme.inference_geo": "US"})
    assert (found.counts, found.view.usage.details) == ((100, 20, 60, 0, 5), {"input_audio_tokens": 30})
    assert (found.view.route.tier, found.view.route.region) == ("flex", "us")


@pytest.mark.parametrize(
    "keys",
    [
        "llm.request.tokens llm.response.tokens engine",
        "n_prompt_tokens n_gen_tokens model_version",
        "tok_in tok_out llm.deployment",
    ],
)
def test_less_usual_words(keys):
    found = read_span(dict(zip(keys.split(), [100, 20, "gpt-5"], strict=True)))
    assert (found.counts, found.view.route.model, found.noted) == ((100, 20, 0, 0, 0), "gpt-5", [])


@pytest.mark.parametrize(
    ("key", "value", "tier"), [("llm.tier", "Flex", "flex"), ("tier", "gold", None), ("plan.tier", "priority", None)]
)
def test_a_bare_tier_may_be_the_customers(key, value, tier):
    assert read_span(usage(100) | {key: value}).view.route.tier == tier


def test_a_part_that_is_larger_than_its_whole_is_reported():
    assert read_span(usage(100) | {"gen_ai.usage.tool_use_prompt_tokens": 50}).noted == []
    assert read_span(usage(100) | {"gen_ai.usage.tool_use_prompt_tokens": 500}).noted[0][0] == "unread_count"


def test_a_tiers_name_in_a_count_is_the_tier():
    found = read_span({"model": "gpt-5", "usage.batch_input_tokens": 100, "usage.batch_output_tokens": 20})
    assert (found.counts, found.view.route.tier) == ((100, 20, 0, 0, 0), "batch")


def test_the_served_tier_wins_over_the_one_asked_for():
    asked = usage(100) | {"openai.request.service_tier": "priority"}
    assert read_span(asked).view.route.tier == "priority"
    assert read_span(asked | {"openai.response.service_tier": "default"}).view.route.tier == "default"


def test_geminis_total_holds_reasoning_that_no_key_shows():
    attributes = {"gen_ai.usage.total_tokens": 620}
    assert read_span(usage(100, 20, "gemini-2.5-pro") | attributes).counts[1] == 520
    other = read_span(usage(100, 20, "gpt-5") | attributes)
    assert (other.counts[1], other.noted) == (20, [("total_above_parts", "gpt-5")])


def test_the_route_and_the_id():
    found = read_span({
        "x.input_tokens": 9, "x.output_tokens": 1, "x.request.model": "gpt-5", "x.response.model": "gpt-5-2025-08-07",
        "x.fallback_model": "other", "x.vendor": "openai", "x.base_url": "https://me:secret@EU.api.openai.com/v1",
        "x.response_id": "resp_1", "x.request_id": "the application's own",
    })  # fmt: skip
    route = found.view.route
    assert (route.provider, route.requested, route.answered) == ("openai", "gpt-5", "gpt-5-2025-08-07")
    assert (route.server, found.view.ids) == ("eu.api.openai.com", ("resp_1",))


def test_a_model_that_only_the_spans_name_has():
    assert read_span({"gen_ai.usage.input_tokens": 9}, "chat gpt-5").view.route.model == "gpt-5"


@pytest.mark.parametrize("placeholder", ["none", "None", "null", "undefined"])
def test_a_placeholder_is_no_model(placeholder):
    assert read_span(CHAT | {"gen_ai.response.model": placeholder}, failed=True).view.route.model == "gpt-5"


@pytest.mark.parametrize(
    ("costs", "amount"),
    [
        ({"acme.cost_usd": 0.5}, 0.5),
        ({"acme.total_cost": "0.5", "acme.input_cost": 0.1}, 0.5),
        ({"acme.cost_usd_micros": 500_000}, 0.5),
        ({"acme.cost": 0}, None),
        ({"github.copilot.cost": 1.0}, None),
        ({"acme.estimated_cost": 0.5, "acme.max_cost": 9}, None),
        ({"gen_ai.usage.cost": 0.0, "acme.cost_details.upstream_inference_cost": 0.5}, 0.5),
        ({"gen_ai.usage.cost": 0.025, "acme.upstream_cost": 0.5}, 0.525),
        ({"gen_ai.usage.cost": 0.5, "acme.upstream_cost": 0.5}, 0.5),
        ({"gen_ai.usage.cost": 0.0, "acme.is_byok": True}, None),
    ],
)
def test_costs(costs, amount):
    claim = read_span({"acme.model": "gpt-5", "acme.input_tokens": 100, "acme.output_tokens": 20, **costs}).view.claim
    assert (claim and claim.amount / 1e9) == amount


@pytest.mark.parametrize(
    ("name", "attributes", "details"),
    [
        ("tts", {"model": "sonic-2", "character_count": 20, "audio_duration": 1.5}, {"input_characters": 20}),
        ("work", {"model": "tts-1", "text.length": 20}, {"input_characters": 20}),
        ("transcribe", {"model": "nova-3", "audio.duration_ms": 3500, "chars": 9}, {"input_audio_seconds": 3.5}),
        ("work", {"model": "dall-e-3", "num_images": 2, "input_images": 1}, {"output_images": 2}),
        ("work", {"model": "whisper-1", "usage.seconds": 4}, {"input_audio_seconds": 4}),
        ("chat", {"model": "gpt-5", "input_tokens": 9, "output_tokens": 1, "prompt_chars": 40}, None),
        ("chat", {"model": "gpt-5", "input_tokens": 9, "output_tokens": 1, "web_search_requests": 2}, {"web_searches": 2}),
    ],
)
def test_other_units(name, attributes, details):
    assert read_span(attributes, name).view.usage.details == details


@pytest.mark.parametrize(
    ("name", "attributes", "role"),
    [
        ("agent.run", {"model": "gpt-5"}, PLAIN),
        ("chat_session", {"model": "gpt-5"}, PLAIN),
        ("agent.llm_call", {"model": "gpt-5"}, CALL),
        ("work", {}, PLAIN),
        ("work", {"gen_ai.operation.name": "invoke_agent"}, AGENT),
        ("llm.generate", {}, CALL),
    ],
)
def test_counts_are_a_total_where_the_name_says_so_or_no_model_is_named(name, attributes, role):
    assert read_span({"input_tokens": 100, "output_tokens": 20, **attributes}, name).record.role == role


def test_other_things_have_usage_and_models_too():
    found = read_span({"network.usage.in": 100, "network.usage.out": 20, "model": "Order", "device.model.name": "gpt-5"})
    assert (found.viewed, found.noted) == ([], [])


def test_log_events_like_qwen_codes():
    answer = {"model": "qwen3-coder-plus", "input_token_count": 100, "output_token_count": 20, "thoughts_token_count": 5}
    found = Reading(
        event({"model": "qwen3-coder-plus"}, name="qwen-code.api_request"),
        event(answer | {"tool_token_count": 0, "total_token_count": 125}, name="qwen-code.api_response"),
        event({"model": "qwen3-coder-plus"}, name="qwen-code.api_error", time=2),
    )
    assert [(record.flags & 1, record.view.usage and record.view.usage.output) for record in found.viewed] == [(0, 25), (1, None)]


@pytest.mark.parametrize(
    ("key", "dimension", "anywhere"),
    [
        ("lmnr.association.properties.user_id", "user", True),
        ("tenantId", "tenant", True),
        ("baggage.tenant.id", "tenant", True),
        ("ai.telemetry.metadata.session_id", "session", True),
        ("acme.userId", "user", False),
        ("acme.conversation_id", "session", False),
        ("db.user", None, False),
        ("thread.id", None, False),
        ("mcp.session.id", None, False),
        ("tool.arguments.user_id", None, False),
        ("azure.tenant_id", None, False),
    ],
)
def test_labels(key, dimension, anywhere):
    assert read_span(usage(100) | {key: "x"}).record.labels == ({dimension: "x"} if dimension else {})
    assert read_span({key: "x"}).records[0].labels == ({dimension: "x"} if anywhere else {})


def test_a_count_that_nothing_reads_is_reported_with_its_worth():
    found = read_span(usage(100, 20, "gpt-5") | {"gen_ai.usage.advisor.output_tokens": 1_000_000, "gen_ai.usage.zero_tokens": 0})
    assert found.noted == [("unread_count", "gen_ai.usage.advisor.output_tokens")]
    assert list(found.problems.worths.values()) == [10 * 10**9]


def test_input_alone_is_a_call_only_for_an_embedding():
    assert read_span({"model": "text-embedding-3-small", "prompt_tokens": 9}).counts == (9, 0, 0, 0, 0)
    assert read_span({"model": "voyage-3", "total_tokens": 9}, "embed").counts == (9, 0, 0, 0, 0)
    found = read_span({"model": "gpt-5", "prompt_tokens": 9})
    assert (found.viewed, found.noted) == ([], [("unknown_dialect", "prompt_tokens, model")])


def test_an_emitter_that_names_a_model_and_yields_no_call_is_reported():
    assert read_span({"acme.model": "gpt-5"}).noted == [("model_without_call", "acme.model")]


@pytest.mark.parametrize(
    ("more", "field", "value"),
    [
        ({"url.full": "https://openrouter.ai/api/v1/chat/completions?key=secret"}, "server", "openrouter.ai"),
        ({"llm.endpoint": "https://router.huggingface.co/v1"}, "server", "router.huggingface.co"),
        ({"llm.endpoint": "chat"}, "server", None),
        ({"net.peer.name": "api.groq.com"}, "server", "api.groq.com"),
        ({"gen_ai.batch.id": "msgbatch_01", "gen_ai.response.service_tier": "default"}, "tier", "batch"),
        ({"batch.id": "nightly"}, "tier", None),
        ({"gen_ai.request.speed": "fast"}, "speed", "fast"),
        ({"gen_ai.request.speed": 1.25}, "speed", None),
        ({"gen_ai.usage.estimated": True}, "guessed", True),
    ],
)
def test_further_words_of_a_route(more, field, value):
    assert getattr(read_span(usage(100) | more).view.route, field) == value


def test_cache_counts_that_do_not_say_tokens():
    found = read_span({"model": "claude-sonnet-4-5", "tokensIn": 100, "tokensOut": 20, "cacheReads": 900, "cacheWrites": 50})
    assert found.counts == (1050, 20, 900, 50, 0)
    other = read_span({"cache.reads": 900, "cache.writes": 50})
    assert (other.viewed, other.noted) == ([], [])


def test_the_ai_sdks_usage_object_is_not_acps():
    counts = {"usage.inputTokens": 1000, "usage.outputTokens": 20, "usage.totalTokens": 1020, "usage.cachedInputTokens": 600}
    assert read_span({"model": "gpt-5", **counts}).counts == (1000, 20, 600, 0, 0)


@pytest.mark.parametrize("unread", [{"context_tokens": 1000}, {"input_tokens": "1,000"}])
def test_a_call_without_its_input_is_reported(unread):
    assert read_span({"model": "gpt-5", "output_tokens": 20, **unread}, "llm").noted == [("only_output", "")]


def test_audio_of_no_direction_is_reported():
    assert read_span(usage(100) | {"audio_tokens": 40}).noted == [("unread_count", "audio_tokens")]


def test_a_caches_lifetime():
    found = read_span(usage(100) | {"cache_write_tokens": 40, "cache_control.ttl": "1h"})
    assert found.view.usage.details == {"cache_write_1h_tokens": 40}
