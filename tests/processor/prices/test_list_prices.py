import dataclasses
import json
import random
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

import genai_prices
import pytest
from genai_prices.data import providers
from genai_prices.data_snapshot import get_snapshot

from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.prices.catalog import Listing
from spantally.prices.tariff import Tariff
from spantally.problems import Problems

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)
SONNET = "anthropic.claude-sonnet-4-5-20250929-v1:0"


def priced(route, usage=None, when=NOW, pricer=None):
    pricer = pricer or Pricer(PriceSettings(), Problems())
    cost, _, terms = pricer.price(route, usage or Usage(1000, 100), None, int(when.timestamp()) * 10**9, {}, False)
    return cost, terms


def seeded_usage(rng):
    """Consistent counts, as ours and as genai-prices' own."""
    fresh, read, write = (rng.choice([0, rng.randrange(5000), rng.randrange(400_000)]) for _ in range(3))
    fresh += 1
    output = rng.randrange(8000)
    usage = Usage(fresh + read + write, output, read, write, rng.randrange(output + 1))
    if rng.random() < 0.5:
        audio, image, cached_audio, seconds = (
            rng.randint(0, fresh // 2),
            rng.randint(0, fresh // 2),
            read // 3,
            rng.randint(10, 999),
        )
        usage.details = {
            "cache_write_1h_tokens": rng.randint(0, write),
            "web_searches": rng.randrange(4),
            "input_audio_tokens": audio + cached_audio,
            "cache_audio_read_tokens": cached_audio,
            "input_image_tokens": image,
            "cache_image_read_tokens": 0,
            "output_audio_tokens": rng.randint(0, output - usage.reasoning),
            "audio_seconds": seconds,
            "input_audio_seconds": seconds,
        }
    theirs = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=write,
        output_reasoning_tokens=usage.reasoning,
        **usage.details or {},
    )
    return usage, theirs


def to_nanos(price):
    return int((price * 10**9).quantize(Decimal(1), ROUND_HALF_UP))


def test_every_model_costs_what_genai_prices_says():
    rng = random.Random(3)
    catalog = PriceSettings().catalog
    compared = 0
    for provider in providers:
        for info in provider.models:
            for _ in range(8 if info.price_variants or isinstance(info.prices, list) else 2):
                usage, theirs = seeded_usage(rng)
                when = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(800 * 1440))
                when = rng.choice([when, NOW])
                tier, speed = rng.choice([None, "batch", "flex", "priority"]), rng.choice([None, "fast"])
                context = {"processing" if tier == "batch" else "service_tier": tier or "", "speed": speed or ""}
                expected = info.calc_price(theirs, provider, genai_request_timestamp=when, price_context=context).total_price
                tariff = Tariff(catalog.steps(Listing(provider.id, info, False), when, context), "USD")
                assert (tariff.cost(usage) or 0) == to_nanos(expected), (provider.id, info.id, usage)
                assert sum(line.amount for line in tariff.lines(usage)) == to_nanos(expected)
                compared += expected > 0
    assert compared > 5000


def test_every_listed_name_is_priced_as_calc_price_prices_it():
    rng = random.Random(4)
    pricer = Pricer(PriceSettings(), Problems())
    for provider in providers:
        for info in provider.models:
            if provider.find_model(info.id) is info:
                usage, theirs = seeded_usage(rng)
                expected = info.calc_price(theirs, provider, genai_request_timestamp=NOW).total_price
                cost, terms = priced(Route(provider.id, info.id), usage, pricer=pricer)
                if "extra_rates" in terms.revision and usage.details:  # those add a rate for searches
                    usage.details["web_searches"] = theirs.web_searches = 0
                    expected = info.calc_price(theirs, provider, genai_request_timestamp=NOW).total_price
                    cost = priced(Route(provider.id, info.id), usage, pricer=pricer)[0]
                assert cost == to_nanos(expected), (provider.id, info.id)


@pytest.mark.parametrize(
    ("route", "provider", "model", "cost"),
    [
        (Route("OpenAI", "GPT-4o"), "openai", "gpt-4o", 3_500_000),
        (Route("openai", "gpt-4o-2024-05-13", "gpt-4o"), "openai", "gpt-4o-2024-05-13", 6_500_000),
        (Route("openai", "gpt-4o-2031-01-01", "gpt-4o"), "openai", "gpt-4o", 3_500_000),
        (Route(None, "text-embedding-3-small"), "openai", "text-embedding-3-small", 20_000),
        (Route(None, "openai:gpt-4o"), "openai", "gpt-4o", 3_500_000),
        (Route("litellm", "anthropic/claude-sonnet-4-6"), "anthropic", "claude-sonnet-4-6", 4_500_000),
        (Route("openai", "claude-sonnet-4-6"), "anthropic", "claude-sonnet-4-6", 4_500_000),
        (Route("openai", "deepseek-reasoner", server="api.deepseek.com"), "deepseek", "deepseek-reasoner", None),
        (Route("openai", "openai/gpt-4o", server="openrouter.ai"), "openrouter", "openai/gpt-4o", 3_500_000),
        (Route(None, "groq/openai/gpt-oss-120b"), "groq", "openai/gpt-oss-120b", None),
        (Route("gcp.gen_ai", "models/gemini-2.5-flash"), "google", "gemini-2.5-flash", 550_000),
        (Route("azure.ai.openai", "gpt-4o-2024-08-06", "prod"), "azure", "gpt-4o", 3_500_000),
        (Route("openai", "gpt-4o", "azure/prod"), "azure", "gpt-4o", 3_500_000),
        (Route("x_ai", "grok-4"), "x-ai", "grok-4-0709", 4_500_000),
        (Route("aws.bedrock", None, f"us.{SONNET}"), "aws", SONNET, 4_950_000),
        (Route(None, f"bedrock/converse/global.{SONNET}"), "aws", f"global.{SONNET}", 4_500_000),
        (Route("aws.bedrock", SONNET, f"global.{SONNET}"), "aws", f"global.{SONNET}", 4_500_000),
        (Route("anthropic", "claude-sonnet-4-5-20250929", f"global.{SONNET}"), "aws", f"global.{SONNET}", 4_500_000),
        (Route("anthropic", "claude-sonnet-4-5-20250929", f"eu.{SONNET}"), "aws", SONNET, 4_950_000),
        (Route(None, "gpt-4o", f"bedrock/us.{SONNET}"), "openai", "gpt-4o", 3_500_000),
    ],
)
def test_routes_find_their_list_price(route, provider, model, cost):
    found, terms = priced(route)
    assert (terms.provider, terms.model, terms.provenance, terms.estimated) == (provider, model, "catalog", False)
    assert found == cost if cost else found > 0
    assert (terms.source, terms.revision) == ("genai-prices", f"genai-prices {genai_prices.__version__}")


@pytest.mark.parametrize(
    "route",
    [
        Route("openai", "no-such-model"),
        Route("openai", "whisper-1"),
        Route("github-copilot", "gpt-4o"),
        Route("ollama", "deepseek-r1"),
        Route("openai", "ollama/mistral-small"),
        Route("openai", "deepseek-ai/DeepSeek-V3"),
        Route("cerebras", "deepseek-chat"),
        Route("openai", "gpt-4o", unlisted=True),
        Route(),
    ],
)
def test_a_model_without_rates_of_its_own_is_unpriced(route):
    problems = Problems()
    cost, terms = priced(route, pricer=Pricer(PriceSettings(currency="eur"), problems))
    assert (cost, terms.provenance, terms.estimated, terms.currency) == (0, "unpriced", True, "EUR")
    assert [cause.name for cause, _, _ in problems.counts] == ["unpriced_model"]


def test_the_long_context_rate_starts_one_token_past_the_cliff():
    route = Route("google", "gemini-3-pro-preview")
    assert priced(route, Usage(200_000, 1000))[0] == 200_000 * 2000 + 1000 * 12_000
    assert priced(route, Usage(200_001, 1000))[0] == 200_001 * 4000 + 1000 * 18_000


def test_one_pricer_follows_dates_and_hours_in_any_order():
    rng = random.Random(5)
    pricer = Pricer(PriceSettings(), Problems())
    for provider, model in [("openai", "o3"), ("deepseek", "deepseek-chat")]:
        costs = set()
        for _ in range(300):
            when = datetime(2025, 6, 1, tzinfo=UTC) + timedelta(minutes=30 * rng.randrange(960), seconds=-rng.randrange(2))
            theirs = genai_prices.Usage(input_tokens=1000, output_tokens=100)
            expected = genai_prices.calc_price(theirs, model, provider_id=provider, genai_request_timestamp=when).total_price
            assert priced(Route(provider, model), when=when, pricer=pricer)[0] == to_nanos(expected)
            costs.add(expected)
        assert len(costs) > 1


@pytest.mark.parametrize("at", [0, 2**64 - 1])
def test_any_time_in_a_record_can_be_priced(at):
    assert Pricer(PriceSettings(), Problems()).price(Route("deepseek", "deepseek-chat"), Usage(9, 9), None, at, {}, False)[0] > 0


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        (Usage(93, 0, 13_463), 13_463 * 300),
        (Usage(1000, 0, details={"cache_write_1h_tokens": 400}), 600 * 3000 + 400 * 6000),
        (Usage(1000, 0, None, 100, details={"cache_write_1h_tokens": 400}), 900 * 3000 + 100 * 6000),
        (Usage(None, 10, details={"web_searches": 2, "never_heard_of": 7}), 10 * 15_000 + 2 * 10**7),
    ],
)
def test_inconsistent_counts_are_charged_once_and_never_below_zero(usage, cost):
    assert priced(Route("anthropic", "claude-sonnet-4-6"), usage)[0] == cost


@pytest.mark.parametrize(("seconds", "cost"), [(3.5, 350_000), (0.1, 10_000), (60, 6_000_000), (0.00001, 1)])
def test_seconds_are_not_rounded(seconds, cost):
    assert priced(Route("openai", "whisper-1"), Usage(details={"input_audio_seconds": seconds}))[0] == cost


def test_a_quantity_without_a_rate_is_noted():
    problems = Problems()
    usage = Usage(1000, 100, details={"web_searches": 1, "input_audio_tokens": 5})
    priced(Route("deepseek", "deepseek-chat"), usage, pricer=Pricer(PriceSettings(), problems))
    assert [detail for _, _, detail in problems.counts] == ["web_searches of deepseek-chat (deepseek)"]


def test_junk_names_become_no_labels_and_stay_out_of_the_librarys_caches():
    pricer = Pricer(PriceSettings(), Problems())
    caches = len(get_snapshot()._lookup_cache), len(get_snapshot()._provider_misses)
    assert {pricer.canonical(Route(f"p{number}", f"m{number}")) for number in range(500)} == {(None, None)}
    assert (len(get_snapshot()._lookup_cache), len(get_snapshot()._provider_misses)) == caches
    assert pricer.knows(None, "gpt-4o") and not pricer.knows("openai", "m1")
    assert pricer.known_currency("JPY") and not pricer.known_currency("JUNK")


def test_a_newer_list_is_read_from_a_file(tmp_path):
    model = {"id": "gpt-99", "match": {"starts_with": "gpt-99"}, "prices": {"input_mtok": 0.1, "output_mtok": 7}}
    path = tmp_path / "data.json"
    provider = {"id": "openai", "name": "OpenAI", "api_pattern": "https://api", "models": [model]}
    for feed in ([provider], {"units": {}, "providers": [provider]}):
        path.write_text(json.dumps(feed), encoding="utf-8-sig")
        cost, terms = priced(Route("openai", "gpt-99-x"), pricer=Pricer(PriceSettings(list_file=path), Problems()))
        assert (cost, terms.model) == (800_000, "gpt-99")
        assert terms.revision.startswith("data.json@")


@pytest.mark.parametrize("content", [None, "<html>", "[]", '{"gpt-4o": {}}', '[{"id": "openai"}]', "7"])
def test_a_bad_list_file_is_refused_by_name(tmp_path, content):
    path = tmp_path / "data.json"
    if content is not None:
        path.write_text(content)
    with pytest.raises(ValueError, match=r"data\.json"):
        Pricer(dataclasses.replace(PriceSettings(), list_file=path), Problems())
