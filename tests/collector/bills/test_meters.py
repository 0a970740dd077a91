"""What a row is for, by its names. The meters are spelled as the clouds publish them."""
# ruff: noqa: E501

import pytest

from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally_collector.bills.layouts import Layouts
from spantally_collector.bills.meters import Meters, Names
from spantally_collector.bills.model_names import model_key
from spantally_collector.config.bills import Bills

METERS = Meters(Bills(), Pricer(PriceSettings(), Problems()))
LAYOUTS = {
    "aws": Layouts([]).find({"lineitemunblendedcost"}),
    "azure": Layouts([]).find({"metername", "cost"}),
    "google": Layouts([]).find({"skudescription", "subtotal"}),
}
K, M = 10**3, 10**6
BEDROCK, SONNET = "Amazon Bedrock", "Claude Sonnet 4.5 (Amazon Bedrock Edition)"
SONNET_ID = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def meaning(cloud, service, meter, unit="", change=str):
    service, _, product = service.partition(" / ")
    names = Names(service=change(service), product=change(product), meter=change(meter), unit=change(unit))
    return METERS.meaning(names, LAYOUTS[cloud])


# fmt: off
TOKEN_METERS = [
    ("aws", BEDROCK, "USE1-Nova2.0Lite-input-tokens-cross-region-global-batch", "1K tokens", "global.amazon.nova-2-lite-v1:0", "input", K),
    ("aws", BEDROCK, "USE1-Llama3-1-405B-input-tokens", "1K tokens", "meta.llama3-1-405b-instruct-v1:0", "input", K),
    ("aws", BEDROCK, "USE1-NovaSonic-speech-input-tokens", "1K tokens", "amazon.nova-sonic-v1:0", "input", K),
    ("aws", BEDROCK, "EUC1-NovaPro-cache-read-input-token-count", "1K tokens", "eu.amazon.nova-pro-v1:0", "cache_read", K),
    ("aws", BEDROCK, "USE1-openai.gpt-oss-120b-mantle-output-tokens-standard", "1K tokens", "openai.gpt-oss-120b-1:0", "output", K),
    ("aws", BEDROCK, "USE1-Claude4.6Sonnet-input-tokens", "1K tokens", "anthropic.claude-sonnet-4-6", "input", K),
    ("aws", BEDROCK, "USW2-DeepSeek-R1-output-tokens", "1K tokens", "us.deepseek.r1-v1:0", "output", K),
    ("aws", BEDROCK, "USE1-Llama4-Maverick-17B-input-tokens", "1K tokens", "meta.llama4-maverick-17b-instruct-v1:0", "input", K),
    ("aws", BEDROCK, "USE1-MistralLarge-input-tokens", "1K tokens", "mistral.mistral-large-2402-v1:0", "input", K),
    ("aws", SONNET, "USE1-MP:USE1_InputTokenCount-Units", "Units", SONNET_ID, "input", M),
    ("aws", SONNET, "USE1-MP:USE1_CacheWrite1hInputTokenCount_Global-Units", "Units", SONNET_ID, "cache_write", M),
    ("aws", SONNET, "APN1-MP:APN1_OutputTokenCount_LCtx-Units", "1M tokens", SONNET_ID, "output", M),
    ("aws", SONNET, "USE1-MP:USE1_cache_write_tokens_1h_standard-Units", "Units", SONNET_ID, "cache_write", M),
    ("aws", SONNET, "EU-MP:EU_cache_read_tokens_standard-Units", "Units", SONNET_ID, "cache_read", M),
    ("aws", "Claude 3.5 Sonnet v2 (Amazon Bedrock Edition)", "USW2-MP:USW2_InputTokenCount-Units", "", "anthropic.claude-3-5-sonnet-20241022-v2:0", "input", M),
    ("aws", "Cohere Command R+ (Amazon Bedrock Edition)", "USE1-MP:USE1_InputTokenCount-Units", "", "cohere.command-r-plus-v1:0", "input", M),
    ("azure", "Cognitive Services", "gpt 4o 0513 Input global Tokens", "1K", "gpt-4o-2024-05-13", "input", K),
    ("azure", "", "gpt-4o-mini-0718-Inp-glbl Tokens", "1K", "gpt-4o-mini", "input", K),
    ("azure", "Foundry Models / Azure Deepseek Models", "R1 Outp glbl Tokens", "1K", "DeepSeek-R1", "output", K),
    ("azure", "Foundry Models / Azure Deepseek Models", "V3.1 Inp glbl Tokens", "1K", "DeepSeek-V3.1", "input", K),
    ("azure", "Foundry Models / Azure OpenAI GPT5", "5.1 codex opt Gl 1M Tokens", "1M", "gpt-5.1-codex", "output", M),
    ("azure", "Foundry Models / Azure OpenAI GPT5", "5.6 luna ShortCo Cd Inp Std DZ 1M Tokens", "", "gpt-5.6-luna", "cache_read", M),
    ("azure", "Foundry Models / Azure OpenAI GPT6", "6-astra LongCo Cd Wr Flex Gl 1M Tokens", "1M", "gpt-6-astra", "cache_write", M),
    ("azure", "Azure OpenAI / gpt-5", "5 mini pp Inp Gl 1M Tokens", "1M", "gpt-5-mini-2025-08-07", "input", M),
    ("azure", "", "5.2 chat 0210 cd inp Dz 1M Tokens", "1M", "gpt-5.2-chat-latest", "cache_read", M),
    ("azure", "Foundry Models / Azure OpenAI GPT5", "gpt-5-codex-ccchd-inp-dzone Tokens", "1K", "gpt-5-codex", "cache_read", K),
    ("azure", "Azure OpenAI / gpt image", "gpt img 1.5 in cd img gl 1M Tokens", "1M", "gpt-image-1.5", "cache_read", M),
    ("azure", "Foundry Models / Azure OpenAI", "o3-pro Batch Outp glbl Tokens", "1K", "o3-pro", "output", K),
    ("azure", "Foundry Models / Azure OpenAI", "gpt 4.1 mn Inp Data Zone Tokens", "1K", "gpt-4.1-mini", "input", K),
    ("azure", "Foundry Models / Azure OpenAI", "text-embedding-3-large-glbl Tokens", "1K", "text-embedding-3-large", None, K),
    ("azure", "Foundry Models / Azure Grok Models", "Grok-4 Inp glbl Tokens", "1K", "grok-4", "input", K),
    ("google", "Gemini API", "Generate content input token count gemini 3 flash text flex", "count", "gemini-3-flash-preview", "input", 1),
    ("google", "Gemini API", "Generate_content text output token count for gemini 3 flash batch", "count", "gemini-3-flash", "output", 1),
    ("google", "Gemini API", "Generate content output token count gemini 2.5 flash short input text", "count", "gemini-2.5-flash", "output", 1),
    ("google", "Gemini API", "Generate content input token count gemini 3.7 flash image flex", "count", "gemini-3.7-flash", "input", 1),
    ("google", "Gemini API", "Generate_content image output token count for Gemini 3 Pro Image", "count", "gemini-3-pro-image-preview", "output", 1),
    ("google", "Gemini API", "GenerateContent cached input token count for Gemini 2.5 Flash Lite text", "count", "gemini-2.5-flash-lite-preview-09-2025", "cache_read", 1),
    ("google", "Vertex AI", "Gemini 2.5 Flash GA Thinking Text Output - Predictions", "requests", "gemini-2.5-flash", "output", 1),
    ("google", "Vertex AI", "Gemini 2.5 Pro Text Input (Long) - Batch Predictions", "count", "gemini-2.5-pro", "input", 1),
    ("google", "Vertex AI", "Gemini 2.0 Flash Input Text Caching", "count", "gemini-2.0-flash-001", "cache_read", 1),
    ("google", "Claude Opus 4.8", "Claude Opus 4 8 — Input Cache Write Tokens (TTL 3600 seconds) — us-east5 — Context Window Size from 200001 to 1000000 Tokens", "count", "claude-opus-4-8@default", "cache_write", 1),
]
# fmt: on


@pytest.mark.parametrize(("cloud", "service", "meter", "unit", "model", "bucket", "size"), TOKEN_METERS)
def test_a_meter_of_tokens(cloud, service, meter, unit, model, bucket, size):
    for change in (str, str.lower, str.upper):
        found = meaning(cloud, service, meter, unit, change)
        assert (found.kind, model_key(found.model), found.bucket, found.tokens_per_unit) == (
            "usage",
            model_key(model),
            bucket,
            size,
        )
    assert any(map(METERS.has_clue, (service, meter)))


@pytest.mark.parametrize(
    ("cloud", "service", "meter", "expected"),
    [
        ("aws", SONNET, "USE1-MP:USE1_ProvisionedThroughput_1MonthCommit_ModelUnits_Usage-Units", "fixed"),
        ("aws", SONNET, "USE1-MP:USE1_Reserved_1Month_InputTPM_Global-Units", "fixed"),
        ("azure", "Foundry Models", "Provisioned Managed Global Unit", "fixed"),
        ("azure", "Cognitive Services / Azure OpenAI", "Provisioned Managed Data Zone Unit", "fixed"),
        ("aws", BEDROCK, "USE1-Guardrail-ContentPolicyUnitsConsumed", "extra"),
        ("azure", "Azure OpenAI / Code Interpreter", "Code-Interpreter-global Session", "extra"),
        ("google", "Gemini API", "Generate_content cached text storage token hours for gemini 3 flash", "extra"),
        ("aws", BEDROCK, "USE1-NovaCanvas-T2I-1024-Standard", "money"),
        ("aws", "Claude Platform on AWS", "MP:ClaudeConsumptionUnits-Units", "money"),
        ("azure", "SaaS", "Claude Consumption Units", "money"),
        ("google", "Vertex AI", "Gemini 1.5 Flash Text Input - Predictions", "money"),
        ("google", "Vertex AI", "Vertex AI: Training/Pipelines on N1 Predefined Instance Core", "other"),
        ("aws", "Amazon Elastic Compute Cloud", "USE1-DataTransfer-Out-Bytes", "other"),
        ("aws", "Amazon Cognito", "USE1-CUPM2MTokenRequestsFull", "other"),
        ("aws", "AWS Systems Manager", "USE1-RunCommand-Output", "other"),
        ("aws", "Amazon Bedrock AgentCore", "USE1-Runtime:Consumption-based:vCPU", "other"),
        ("azure", "Cognitive Services / Content Safety", "Standard Text Records", "other"),
        ("azure", "Azure Cosmos DB", "Provisioned Throughput 100 RU/s", "other"),
    ],
)
def test_a_meter_without_tokens(cloud, service, meter, expected):
    found = meaning(cloud, service, meter)
    what = "other" if not found.is_about_models else found.bucket if found.bucket == "extra" else found.kind
    assert (what, found.tokens_per_unit) == (expected.replace("money", "usage"), None)


def test_models_that_differ_have_different_keys():
    names = "gpt-4o gpt-4o-mini gpt-4 gpt-4.1 gpt-5.4 gpt-4.5 o3 o3-mini o1 claude-sonnet-4 claude-sonnet-4-5 claude-opus-4-5 "
    names += (
        "gemini-2.5-flash gemini-2.5-flash-lite gemini-2.5-pro deepseek-v3 deepseek-r1 llama3-8b llama3-70b command-r command-r+"
    )
    assert len(set(map(model_key, names.split()))) == len(names.split())
    assert model_key("anthropic/claude-4.6-sonnet-20260217") == model_key("anthropic/claude-sonnet-4.6")
