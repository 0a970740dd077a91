"""Tiers, speeds, residency, variants and other units."""

from fractions import Fraction

import pytest
from msgspec.structs import replace
from pydantic import ValidationError

from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.prices.list_prices import built_in_extra_rates
from spantally.problems import Problems
from support.pricing import SONNET, call, settings

MINI = Route("openai", "gpt-5-mini")
VERTEX = Route("gcp.vertex_ai", "gemini-3.5-flash")
BEDROCK = Route("aws.bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0")
OSS = "openai/gpt-oss-120b"


def noted(route, usage=None, config="", **rest):
    problems = Problems()
    priced = call(Pricer(settings(config), problems), route, usage or Usage(1000, 100), **rest)
    return priced, [(key[0].name, key[2], problems.worths.get(key, 0)) for key in problems.counts]


@pytest.mark.parametrize(
    ("route", "change", "multiplier"),
    [
        *[(MINI, {"tier": tier}, "1") for tier in ("default", "auto", "Standard", "on_demand", "unspecified")],
        *[(MINI, {"tier": tier}, "0.5") for tier in ("Flex", "batch", "batches", "ServiceTier.FLEX", "SERVICE_TIER_FLEX")],
        (MINI, {"tier": "priority"}, "1.8"),
        (MINI, {"tier": "fast", "speed": "fast"}, "1.8"),
        (Route("openai", "text-embedding-3-small"), {"tier": "batch"}, "0.5"),
        (Route("azure", "gpt-5-mini"), {"tier": "priority"}, "1.8"),
        (Route("azure", "o4-mini"), {"tier": "batch"}, "0.5"),
        (VERTEX, {"tier": "ON_DEMAND"}, "1"),
        (VERTEX, {"tier": "TrafficType.ON_DEMAND_FLEX"}, "0.5"),
        (VERTEX, {"tier": "on_demand_priority"}, "1.8"),
        (Route("vertex_ai", "gemini-2.5-pro"), {"tier": "batch"}, "0.5"),
        (BEDROCK, {"tier": "priority"}, "1.75"),
        (BEDROCK, {"tier": "batch"}, "0.5"),
        (Route("anthropic", "claude-opus-5"), {"speed": "fast"}, "2"),
        (Route("anthropic", "claude-opus-5"), {"speed": "fast", "region": "us"}, "2.2"),
        (SONNET, {"region": "us", "tier": "batch"}, "0.55"),
        *[(SONNET, {"region": region}, "1") for region in ("global", "not_available", "")],
        (Route("anthropic", "claude-haiku-4-5"), {"region": "us"}, "1"),
        (Route("openai", "gpt-5.5"), {"server": "eu.api.openai.com"}, "1.1"),
        (Route("openai", "gpt-5.5"), {"provider": "jp.api.openai.com"}, "1.1"),
        (MINI, {"server": "eu.api.openai.com"}, "1"),
        (MINI, {"server": "gov.api.openai.com"}, "1.1"),
        (Route("xai", "grok-4.6"), {"server": "us.api.x.ai"}, "1.1"),
        (VERTEX, {"server": "aiplatform.eu.rep.googleapis.com"}, "1.1"),
        (VERTEX, {"server": "europe-west4-aiplatform.googleapis.com"}, "1.1"),
        (VERTEX, {"answered": "projects/p/locations/us-central1/publishers/google/models/gemini-3.5-flash"}, "1.1"),
        (VERTEX, {"server": "aiplatform.googleapis.com", "region": "global"}, "1"),
        (Route("vertex_ai", "gemini-2.5-flash"), {"region": "us-central1"}, "1"),
        (Route("vertex_ai", "claude-sonnet-4-6"), {"region": "us-east5"}, "1.1"),
        (Route("vertex_ai", "claude-sonnet-4@20250514"), {"region": "us-east5"}, "1"),
        (BEDROCK, {"server": "bedrock-runtime.eu-west-1.amazonaws.com", "region": "eu-west-1"}, "1"),
        (BEDROCK, {"answered": BEDROCK.answered.replace("us.", "us-gov.")}, "12/11"),
    ],
)
def test_a_modifier_moves_the_price_and_raises_no_problem(route, change, multiplier):
    priced, problems = noted(replace(route, **change))
    assert (priced.cost, problems) == (call("", route).cost * Fraction(multiplier), [])


def test_a_tier_held_before_the_list_recorded_it_and_a_premium_only_from_its_date():
    assert call("", replace(MINI, tier="priority"), day="2026-01-15").cost == call("", MINI).cost * 1.8
    assert call("", Route("openai", "o3", tier="batch"), day="2025-06-01").cost == 7_000_000
    assert call("", replace(VERTEX, region="eu"), day="2026-06-30").cost == call("", VERTEX).cost


def test_a_multiplier_leaves_the_fee_for_a_search_alone():
    usage = Usage(1000, 100, details={"web_searches": 1})
    for route in replace(SONNET, region="us"), Route("vertex_ai", "claude-sonnet-4-6", region="eu"):
        assert call("", route, usage).cost == 4_950_000 + 10_000_000


@pytest.mark.parametrize(
    "route",
    [
        Route("openai", f"{OSS}:free", server="openrouter.ai"),
        Route("openai", OSS, f"{OSS}:free", server="openrouter.ai"),
        Route("openai", "deepseek/deepseek-r1:free"),
        Route("openrouter", "acme/new-model:free", tier="flex"),
        Route("opencode", "big-model-free"),
        Route("openai", "omni-moderation-latest"),
    ],
)
def test_what_is_free_has_a_price_of_zero(route):
    priced, problems = noted(route)
    assert (priced.cost, priced.terms.provenance, priced.terms.estimated, problems) == (0, "catalog", False, [])


def test_a_fallback_from_a_free_model_is_paid_for():
    assert call("", Route("openrouter", "openai/gpt-4o", f"{OSS}:free")).cost == 3_500_000


@pytest.mark.parametrize(
    ("route", "problem"),
    [
        (replace(SONNET, tier="priority"), ("unpriced_tier", "priority of claude-sonnet-4-6 (anthropic)", 4_500_000)),
        (
            Route("databricks", "claude-sonnet-4-6", tier="Off Peak"),
            ("unpriced_tier", "off_peak of claude-sonnet-4-6 (databricks)", 4_500_000),
        ),
        (replace(SONNET, speed="fast"), ("unpriced_modifier", "speed fast of claude-sonnet-4-6 (anthropic)", 4_500_000)),
        (replace(SONNET, region="eu"), ("unpriced_modifier", "residency eu of claude-sonnet-4-6 (anthropic)", 450_000)),
        (
            Route("openrouter", "openai/gpt-4o:online"),
            ("unpriced_modifier", "variant online of openai/gpt-4o (openrouter)", 3_500_000),
        ),
        (Route("acme", "tuned-7"), ("unpriced_model", "tuned-7 (acme)", 1_400_000)),
        (Route("vllm", "tuned-7"), ("unpriced_model", "tuned-7 (vllm)", 0)),
    ],
)
def test_what_has_no_rate_is_noted_with_its_worth(route, problem):
    assert noted(route)[1] == [problem]


def test_prepaid_capacity_is_estimated():
    assert call("", replace(VERTEX, tier="PROVISIONED_THROUGHPUT")).terms.estimated


@pytest.mark.parametrize(
    ("route", "usage", "cost"),
    [
        (Route("openai", "tts-1"), Usage(details={"input_characters": 20}), 300_000),
        (Route("openai", "gpt-image-1"), Usage(23, 4160, details={"output_image_tokens": 4160, "output_images": 1}), 166_515_000),
        (
            Route("openai", "gpt-4o-transcribe"),
            Usage(151, 11, details={"input_audio_tokens": 150, "audio_seconds": 3.5}),
            1_012_500,
        ),
        (Route("groq", "whisper-large-v3-turbo"), Usage(details={"audio_seconds": 3.5}), 111_111),
        (Route("groq", "whisper-large-v3-turbo"), Usage(details={"input_audio_seconds": 90}), 1_000_000),
        (Route("openai", "gpt-5"), Usage(0, 0, details={"web_searches": 2, "storage_searches": 1}), 22_500_000),
    ],
)
def test_other_units_are_priced_as_they_are_billed(route, usage, cost):
    priced, problems = noted(route, usage)
    assert (priced.cost, problems) == (cost, [])
    assert sum(line.amount for line in Pricer(PriceSettings(), Problems()).explain(priced)) == cost


def test_a_call_with_only_units_that_its_model_has_no_rate_for_is_unpriced():
    priced, problems = noted(Route("openai", "gpt-4o-mini-tts"), Usage(details={"input_characters": 1000}))
    assert priced.terms.provenance == "unpriced"
    assert problems == [("unpriced_model", "input_characters of gpt-4o-mini-tts (openai)", 15_000_000)]


def test_cards_price_minutes_characters_and_images():
    config = "cards: [{name: a, per_minute: {audio: 0.006}, per_thousand: {input_characters: 0.1, output_images: 40}}]"
    usage = Usage(details={"input_audio_seconds": 1.5, "input_characters": 10, "output_images": 2})
    assert call(config, Route("acme", "voice"), usage).cost == 150_000 + 1_000_000 + 80_000_000
    assert call(config, Route("openai", "whisper-1"), Usage(details={"input_audio_seconds": 60})).cost == 6_000_000


def test_a_card_for_searches_keeps_the_tokens_price_and_one_for_requests_is_the_whole_price():
    usage = Usage(1000, 100, details={"web_searches": 1})
    assert call("cards: [{name: a, per_thousand: {web_searches: 8}}]", SONNET, usage).cost == 12_500_000
    assert call("cards: [{name: a, per_thousand: {requests: 8}}]", SONNET).cost == 8_000_000


@pytest.mark.parametrize(
    ("card", "route", "cost"),
    [
        ("when: {provider: azure, tier: batch}, discount_percent: 50", Route("azure", "o4-mini", tier="batch"), 770_000),
        ("when: {provider: azure, tier: batch}, discount_percent: 50", Route("azure", "gpt-4o", tier="batch"), 1_750_000),
        ("when: {provider: azure}, discount_percent: 50", Route("azure", "o4-mini", tier="batch"), 385_000),
        ("when: {provider: openai, tier: batch}, discount_percent: 10", Route("openai", "gpt-4o", tier="batch"), 1_575_000),
        (
            "when: {server: eu.api.openai.com}, discount_percent: -10",
            Route("openai", "gpt-5.5", server="eu.api.openai.com"),
            8_800_000,
        ),
        ("per_million: {input: 1, output: 10}", Route("openai", "gpt-5.5", server="eu.api.openai.com"), 2_200_000),
        ("per_million: {input: 1, output: 10}", Route("azure", "tuned-7", tier="batch"), 1_000_000),
        ("per_million: {input: 1, output: 10}", Route("openrouter", f"{OSS}:free"), 0),
    ],
)
def test_a_modifier_is_applied_once_beside_a_card(card, route, cost):
    assert call(f"cards: [{{name: a, {card}}}]", route).cost == cost


def test_an_extra_rate_yields_to_the_list_and_wins_over_ours():
    config = (
        "extra_rates: [{when: {tier: batch}, multiplier: 0.6}, {when: {provider: openai}, per_million: {input: 9, output: 9}}]"
    )
    assert call(config, replace(MINI, tier="batch")).cost == 225_000
    assert call(config, replace(BEDROCK, tier="batch")).cost == 4_950_000 * 0.6
    assert call(config, Route("openai", "gpt-99")).cost == 9_900_000


def test_each_of_our_extra_rates_has_its_source_and_date():
    assert all(extra.source and extra.checked for extra in built_in_extra_rates())


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{when: {provider: a}, multiplier: 2}", "exactly one of tier"),
        ("{when: {tier: batch}}", "either multiplier"),
        ("{when: {tier: batch}, multiplier: -1}", "between 0 and 100"),
    ],
)
def test_mistakes_in_extra_rates_are_named(entry, message):
    with pytest.raises(ValidationError, match=message):
        settings(f"extra_rates: [{entry}]")
