"""Each kind of advice is applied: its problem must go, and no other call's price may move."""

import pytest
import yaml

from spantally.model.route import Claim, Route
from spantally.model.usage import Usage
from spantally.prices import Pricer
from spantally.prices.advice import draft_fix, is_fixed
from spantally.prices.typos import likely_typos
from spantally.problems import Problems
from support.pricing import GPT, SONNET, USAGE, call, settings

OSS = "openai/gpt-oss-120b"
SEARCH = Usage(1000, 100, details={"web_searches": 1})
# Each with its cost in billionths when every rate in the advice is 2, before any discount.
TROUBLED = [
    (Route("openai", "gpt-99"), USAGE, 2_200_000),
    (Route("gemini", "text-embedding-005"), Usage(1000), 2_000_000),
    (Route("litellm", "Tuned (v7)"), USAGE, 2_200_000),
    (Route(None, "llama-3.3-70b"), USAGE, 2_200_000),
    (Route("openai", OSS, server="inference.example"), USAGE, 2_200_000),
    (Route("openai", "Qwen/Qwen3-32B", server="10.0.0.1"), USAGE, 2_200_000),
    (Route("github", "gpt-4o"), USAGE, 2_200_000),
    (Route("deepgram", "nova-3"), Usage(details={"input_audio_seconds": 30}), 10**9),
    (Route("openai", "gpt-4o-mini-tts"), Usage(details={"input_characters": 10}), 20_000_000),
    (Route("openai", "dall-e-3"), Usage(details={"output_images": 1}), 2_000_000),
    (Route("xai", "grok-4"), SEARCH, 6_500_000),
    (Route("anthropic", "claude-sonnet-4-6", tier="priority"), USAGE, 9_000_000),
    (Route("openrouter", "openai/gpt-4o", tier="batch"), USAGE, 7_000_000),
    (Route("anthropic", "claude-sonnet-4-6", region="eu"), USAGE, 9_000_000),
    (Route("aws.bedrock", "us.anthropic.claude-sonnet-4-6", speed="optimized"), USAGE, 9_900_000),
    (Route("openrouter", "openai/gpt-4o:online"), USAGE, 7_000_000),
]
SOUND = [
    (route, USAGE)
    for route in (
        GPT,
        SONNET,
        Route("openai", "gpt-4o", tier="batch"),
        Route("anthropic", "claude-sonnet-4-6", tier="batch", region="us"),
        Route("litellm", "gpt-4o"),
        Route("cerebras", "llama-3.3-70b"),
        Route("groq", OSS),
        Route("vertex_ai", "text-embedding-005"),
        Route("openrouter", "openai/gpt-4o"),
        Route("xai", "grok-4"),
        Route("openai", "gpt-4o-mini-tts"),
    )
]


def applied(config, fix):
    document = yaml.safe_load(config) or {}
    for section, entries in yaml.safe_load(yaml.safe_dump(fix).replace("RATE", "2"))["prices"].items():
        document[section] = [*document.get(section, []), *entries]
    return Pricer(settings(yaml.safe_dump(document)), Problems())


def problem_of(config, route, usage):
    problems = Problems()
    pricer = Pricer(settings(config), problems)
    priced = call(pricer, route, usage)
    [(cause, _, detail)] = problems.counts
    return pricer, (cause.name, detail, priced.at)


@pytest.mark.parametrize("config", ["", "cards: [{name: gpt-99, discount_percent: 10}]"])
@pytest.mark.parametrize(("route", "usage", "cost"), TROUBLED)
def test_following_the_advice_fixes_that_problem_and_moves_nothing_else(config, route, usage, cost):
    before, problem = problem_of(config, route, usage)
    assert not is_fixed(*problem, before)
    fix = draft_fix(*problem, before)
    after = applied(config, fix)

    problems = Problems()
    fixed = call(Pricer(after.settings, problems), route, usage)
    assert fixed.cost == (cost * 9 // 10 if config and "extra_rates" in fix["prices"] else cost)
    assert is_fixed(*problem, after) and not problems.counts and not likely_typos(after.settings, {})
    for other, other_usage in SOUND + [(other, other_usage) for other, other_usage, _ in TROUBLED if other != route]:
        for claim in None, Claim(7, "USD", "harness", "pi"):
            old, new = (call(pricer, other, other_usage, claim) for pricer in (before, after))
            assert (new.cost, new.terms.provider, new.terms.estimated) == (old.cost, old.terms.provider, old.terms.estimated)


def test_an_alias_fixes_an_unpriced_model_too():
    _, problem = problem_of("", Route("azure", "prod-chat"), USAGE)
    assert is_fixed(*problem, Pricer(settings("aliases: {prod-*: gpt-4o}"), Problems()))


@pytest.mark.parametrize(
    ("config", "route", "usage"),
    [
        ("", Route("openai"), USAGE),
        ("", Route("openai", "gpt-4o", unlisted=True), USAGE),
        ("cards: [{name: a, currency: EUR, per_million: {input: 1, output: 1}}]", SONNET, SEARCH),
    ],
)
def test_nothing_is_drafted_where_it_would_not_help_or_would_price_other_calls(config, route, usage):
    pricer, problem = problem_of(config, route, usage)
    assert draft_fix(*problem, pricer) is None and not is_fixed(*problem, pricer)


@pytest.mark.parametrize(
    ("when", "meant"),
    [
        ("provider: opnai", "openai"),
        ("provider: [azure, Antropic]", "anthropic"),
        ("provider: bedrok", "bedrock"),
        ("provider: azrue", "azure"),
        ("tier: bacth", "batch"),
        ("model: claude-sonet-4-6", "claude-sonnet-4-6"),
        *[
            (f"provider: {name}", None)
            for name in ("my-gateway", "litellm", "portkey", "vllm2", "acme", "gate", "aws.bedrock", "opn*")
        ],
        *[(f"model: {name}", None) for name in ("gpt-7", "gpt-4o-2024-08-06", "llama-3.3-70b-ft", "Qwen/Qwen3-32B")],
        ("tenant: opnai", None),
    ],
)
def test_likely_typos_are_found(when, meant):
    found = likely_typos(settings(f"cards: [{{name: a, when: {{{when}}}, discount_percent: 5}}]"), {})
    assert [typo.meant for typo in found] == [meant] * bool(meant)


def test_an_alias_is_checked_too():
    assert [typo.meant for typo in likely_typos(settings("aliases: {a: azrue/gpt-4o, b: gpt-4o-mnii}"), {})] == ["azure"]
