"""Who sends the bill, and at whose prices. Each call has 1,000 tokens of input and 100 of output."""

from datetime import UTC, datetime

import genai_prices
import pytest

from spantally import spend_of, totals_by
from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.prices.routes import merge_routes, same_model
from spantally.problems import Problems
from support.pricing import call
from support.telemetry import span

PRICER = Pricer(PriceSettings(), Problems())
SONNET = "claude-sonnet-4-6"
OSS = "openai/gpt-oss-120b"


def listed(provider, model):
    """What the list asks, by its own names."""
    usage = genai_prices.Usage(input_tokens=1000, output_tokens=100)
    when = datetime(2026, 12, 1, tzinfo=UTC)
    return round(genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=when).total_price * 10**9)


@pytest.mark.parametrize(
    ("route", "provider", "priced_as"),
    [
        (Route("gemini", "gemini-2.5-pro"), "google", ("google", "gemini-2.5-pro")),
        (Route("vertex.anthropic.messages", SONNET), "google-vertex", ("google", SONNET)),
        (Route("google", SONNET), "google-vertex", ("google", SONNET)),
        (Route("anthropic", "claude-sonnet-4-5@20250929"), "google-vertex", ("google", "claude-sonnet-4-5")),
        (Route("openai", f"{OSS}-maas"), "google-vertex", ("google", f"{OSS}-maas")),
        (Route("bedrock.anthropic.messages", f"us.anthropic.{SONNET}"), "aws", ("aws", f"us.anthropic.{SONNET}")),
        (Route("openai", "openai.gpt-5.5", server="bedrock-mantle.us-east-1.api.aws"), "aws", ("aws", "openai.gpt-5.5")),
        (
            Route("anthropic", SONNET, server="aws-external-anthropic.us-east-1.api.aws"),
            "aws-claude-platform",
            ("anthropic", SONNET),
        ),
        (Route("anthropic", SONNET, server="acme.services.ai.azure.com"), "azure", ("anthropic", SONNET)),
        (
            Route("anthropic", "anthropic/claude-haiku-4.5", server="openrouter.ai"),
            "openrouter",
            ("anthropic", "claude-haiku-4-5"),
        ),
        (Route("openrouter.chat", OSS), "openrouter", ("openrouter", OSS)),
        (Route("openrouter.ai", OSS), "openrouter", ("openrouter", OSS)),
        (Route("litellm", f"openrouter/{OSS}"), "openrouter", ("openrouter", OSS)),
        (Route("openrouter", "anthropic/claude-opus-4.6", own_key=True), "anthropic", ("anthropic", "claude-opus-4-6")),
        (Route("groq", OSS, server="openrouter.ai", own_key=True), "groq", ("groq", OSS)),
        (Route("github", "claude-sonnet-4.6"), "github-copilot", ("github-copilot", "claude-sonnet-4.6")),
        (Route("openai", "gpt-5.4", server="api.business.githubcopilot.com"), "github-copilot", ("github-copilot", "gpt-5.4")),
        (Route("openai", f"@cf/{OSS}"), "cloudflare", ("cloudflare", f"@cf/{OSS}")),
        (Route("openai", f"@cf/{OSS}", server="api.cloudflare.com"), "cloudflare", ("cloudflare", f"@cf/{OSS}")),
        (
            Route("openai", f"workers-ai/@cf/{OSS}", server="gateway.ai.cloudflare.com"),
            "cloudflare",
            ("cloudflare", f"@cf/{OSS}"),
        ),
        (Route("openai", "gpt-4o", server="gateway.ai.cloudflare.com"), "openai", ("openai", "gpt-4o")),
        (Route("openai", "databricks-gpt-oss-120b"), "databricks", ("databricks", "databricks-gpt-oss-120b")),
        (
            Route("openai", "gpt-oss-120b-080525", "databricks-gpt-oss-120b", server="dbc-1.cloud.databricks.com"),
            "databricks",
            ("databricks", "databricks-gpt-oss-120b"),
        ),
        (Route("openai", f"databricks-{SONNET}", server="adb-1.2.azuredatabricks.net"), "databricks", ("anthropic", SONNET)),
        (Route("openai", OSS, f"{OSS}:groq", server="router.huggingface.co"), "huggingface", ("huggingface_groq", OSS)),
        (Route("openai", f"{OSS}:together", server="router.huggingface.co"), "huggingface", ("huggingface_together", OSS)),
        (Route(None, f"huggingface/together/{OSS}"), "huggingface", ("huggingface_together", OSS)),
        (Route("vercel_ai_gateway", "anthropic/claude-sonnet-4.6"), "vercel", ("anthropic", SONNET)),
        (Route("openai", "deepseek/deepseek-chat", server="ai-gateway.vercel.sh"), "vercel", ("deepseek", "deepseek-chat")),
        (Route("api.groq.com", "gpt-oss-120b"), "groq", ("groq", OSS)),
        (Route("openai", OSS, server="api.together.ai"), "together", ("together", OSS)),
        (Route("openai", "deepseek-chat", server="127.0.0.1"), "deepseek", ("deepseek", "deepseek-chat")),
        (Route("openai", "gemini-1.5-flash-8b", server="localhost"), "google", ("google", "gemini-1.5-flash-8b")),
        (Route("truefoundry", "gpt-4o"), "openai", ("openai", "gpt-4o")),
        (Route("openai", "gpt-4o", server="vllm-gateway.internal"), "openai", ("openai", "gpt-4o")),
    ],
)
def test_the_seller_is_the_provider_and_sets_the_price(route, provider, priced_as):
    priced = call(PRICER, route)
    assert (priced.terms.provider, priced.cost, priced.terms.estimated) == (provider, listed(*priced_as), False)


@pytest.mark.parametrize(
    "route",
    [
        Route("gcp.vertex_ai", "gemini-2.5-pro"),
        Route("google.vertex.chat", "gemini-2.5-pro"),
        Route("gcp.gen_ai", "gemini-2.5-pro", server="us-central1-aiplatform.googleapis.com"),
        Route("openai", "google/gemini-2.5-pro", server="aiplatform.googleapis.com"),
        Route("gemini", "gemini-2.5-pro", "vertex_ai/gemini-2.5-pro"),
        Route("google", "projects/p/locations/global/publishers/google/models/gemini-2.5-pro"),
    ],
)
def test_vertex_keeps_the_price_of_a_model_that_the_gemini_api_reroutes(route):
    priced = call(PRICER, route, Usage(100_000, 10_000), day="2026-12-15")
    assert (priced.terms.provider, priced.cost) == ("google-vertex", 225_000_000)


def test_vertex_has_rates_of_its_own():
    assert call(PRICER, Route("vertex_ai", "gemini-2.0-flash-001")).cost == 210_000
    assert call(PRICER, Route("gemini", "gemini-2.0-flash-001")).cost == 140_000
    assert call(PRICER, Route("vertex_ai", "text-embedding-005"), Usage(1000)).cost == 100_000


@pytest.mark.parametrize(("named", "covered"), [("google", 2), ("gemini", 1), ("vertex_ai", 1), ("google-vertex", 1)])
def test_a_card_for_google_covers_both_its_apis(named, covered):
    config = f"cards: [{{name: deal, when: {{provider: {named}}}, discount_percent: 10}}]"
    sources = [call(config, Route(provider, "gemini-3.8-flash")).terms.source for provider in ("gcp.gemini", "gcp.vertex_ai")]
    assert sources.count("deal") == covered and (sources[0] == "deal") == (named in ("google", "gemini"))


@pytest.mark.parametrize(
    ("route", "provider"),
    [
        (Route("vllm", "gpt-4o", server="acme--serve.modal.run"), "vllm"),
        (Route("openai", OSS, server="vllm.models.svc"), "vllm"),
        (Route("openai", OSS, server="10.1.2.3"), "self-hosted"),
        (Route("openai", "deepseek-ai/DeepSeek-V3", server="localhost"), "self-hosted"),
        (Route("openai", "nvidia/NVIDIA-Nemotron-Nano-9B-v2", server="10.1.2.3"), "self-hosted"),
        (Route("openai", "deepseek-r1:8b"), "self-hosted"),
        (Route("openai", "mistral:latest", server="ollama"), "ollama"),
        (Route("openai", "/models/gpt-oss-20b.gguf"), "self-hosted"),
        (Route("openai", "ollama/gpt-oss:20b"), "ollama"),
        (Route("openai", OSS, server="inference.example"), "unknown"),
        (Route("openai", OSS, server="litellm"), "unknown"),
        (Route("deepinfra", OSS), "deepinfra"),
        (Route("openai", OSS, server="router.huggingface.co"), "huggingface"),
    ],
)
def test_an_open_model_never_has_another_hosts_price(route, provider):
    priced = call(PRICER, route)
    assert (priced.terms.provider, priced.cost, priced.terms.provenance) == (provider, 0, "unpriced")


def test_a_card_may_go_by_the_stated_provider_where_we_only_guess():
    config = "cards: [{name: gpus, when: {provider: openai, model: llama-3.3-70b}, per_million: {input: 1, output: 1}}]"
    assert call(config, Route("openai", "llama-3.3-70b", server="10.1.2.3")).cost == 1_100_000


def test_a_subscription_keeps_its_price_and_is_estimated():
    for route in Route("openai", "gpt-4o", server="chatgpt.com"), Route("openai-codex", "gpt-4o"):
        priced = call(PRICER, route)
        assert (priced.terms.provider, priced.cost, priced.terms.estimated) == ("openai", 3_500_000, True)


@pytest.mark.parametrize(
    ("family", "routes"),
    [
        (
            "claude-sonnet-4-5",
            [
                Route("anthropic", "claude-sonnet-4-5-20250929"),
                Route("aws.bedrock", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"),
                Route("aws.bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"),
                Route("vertex_ai", "claude-sonnet-4-5@20250929"),
                Route("openrouter", "anthropic/claude-sonnet-4.5"),
                Route("databricks", "databricks-claude-sonnet-4-5"),
            ],
        ),
        ("gpt-4o", [Route("openai", "gpt-4o-2024-05-13"), Route("azure", "gpt-4o-2024-08-06", "prod")]),
        (
            "gpt-oss-120b",
            [
                Route("openrouter", f"{OSS}:free"),
                Route("cloudflare", f"@cf/{OSS}"),
                Route("aws", "openai.gpt-oss-120b-1:0"),
                Route("vertex_ai", f"{OSS}-maas"),
                Route("ollama", "gpt-oss:120b"),
            ],
        ),
        (
            "llama-3.3-70b",
            [
                Route("groq", "llama-3.3-70b-versatile"),
                Route("aws", "us.meta.llama3-3-70b-instruct-v1:0"),
                Route("fireworks", "accounts/fireworks/models/llama-v3p3-70b-instruct"),
                Route("databricks", "databricks-meta-llama-3-3-70b-instruct"),
                Route("vllm", "meta-llama/Llama-3.3-70B-Instruct"),
            ],
        ),
    ],
)
def test_one_model_has_one_family_everywhere(family, routes):
    assert {call(PRICER, route).terms.family for route in routes} == {family}
    assert all(same_model(routes[0], route, PRICER) for route in routes)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (Route("openai", "smart"), Route("anthropic", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5"), True),
        (Route("openai", None, "prod-chat"), Route("hosted_vllm", "Qwen/Qwen3-32B"), True),
        (Route("openai", "smart"), Route("openai", "fast"), False),
        (Route("openai", "gpt-4o"), Route("azure", "gpt-4o-mini"), False),
        (Route("openai", "gpt-4o"), Route("openai", "llama-3.3-70b"), False),
        (Route("openai", "gpt-4o"), Route("openai", "gpt-9"), False),
        (Route("openai", "gpt-4o"), Route("vllm"), True),
    ],
)
def test_an_alias_contradicts_no_real_name(one, other, same):
    assert same_model(one, other, PRICER) == same_model(other, one, PRICER) == same


@pytest.mark.parametrize(
    ("one", "other", "provider", "cost"),
    [
        (Route("vllm"), Route("openai", OSS, server="inference.example"), "vllm", 0),
        (Route("openai", "smart", server="litellm"), Route("bedrock", f"us.anthropic.{SONNET}"), "aws", 4_950_000),
        (
            Route("anthropic", SONNET, server="api.anthropic.com"),
            Route("openrouter", f"anthropic/{SONNET}"),
            "openrouter",
            4_500_000,
        ),
        (Route("openai", OSS, OSS), Route("openai", None, f"{OSS}:free", server="openrouter.ai"), "openrouter", 0),
        (Route("anthropic", SONNET), Route("gcp.vertex_ai", SONNET, region="us-east5"), "google-vertex", 4_950_000),
        (Route("aws.bedrock", None, SONNET), Route("aws.bedrock", None, f"global.anthropic.{SONNET}"), "aws", 4_500_000),
        (Route("openai", "gpt-4o", tier="default"), Route("openai", "gpt-4o", tier="batch"), "openai", 1_750_000),
        (Route("openai", "gpt-5-mini", tier="auto"), Route("openai", "gpt-5-mini", tier="flex"), "openai", 225_000),
        (Route("demo-app", SONNET), Route("anthropic", SONNET), "anthropic", 4_500_000),
        (Route("openrouter", f"anthropic/{SONNET}", own_key=True), Route("vertex_ai", SONNET), "google-vertex", 4_500_000),
    ],
)
def test_merged_views_have_the_real_seller_in_any_order(one, other, provider, cost):
    for routes in (one, other), (other, one):
        priced = call(PRICER, merge_routes(tuple((route, True) for route in routes), PRICER))
        assert (priced.terms.provider, priced.cost) == (provider, cost)


OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.provider": "google",
    "llm.system": "vertexai",
    "llm.token_count.prompt": 9,
}


@pytest.mark.parametrize(
    ("scope", "attributes", "provider"),
    [
        ("openinference.instrumentation.vertexai", OPENINFERENCE, "google-vertex"),
        (
            "openinference.instrumentation.langchain",
            OPENINFERENCE | {"metadata": '{"ls_provider": "google_vertexai"}'},
            "google-vertex",
        ),
        ("openinference.instrumentation.langchain", OPENINFERENCE | {"metadata": '{"ls_provider": "google_genai"}'}, "google"),
        (
            "ai",
            {"ai.operationId": "ai.generateText.doGenerate", "ai.model.provider": "gateway", "gen_ai.usage.input_tokens": 9},
            "vercel",
        ),
    ],
)
def test_emitters_that_show_the_seller_in_their_own_way(scope, attributes, provider):
    (record,) = spend_of(span("a", None, attributes, scope=scope))
    assert list(totals_by([record], "provider")) == [(provider,)]
