"""The usage objects of Pi, ACP, OpenAI, Anthropic, Gemini and Bedrock, as one table.

Keys are compared without case or underscores, since each vendor's SDKs spell them both ways.
"""

from dataclasses import dataclass

from spantally.library.usage_report import Covers


@dataclass(frozen=True)
class Shape:
    marks: str  # keys that no shape further down has
    fields: dict[str, str]  # a bucket, a detail or `total`, and the keys that may hold it
    input_excludes_cache: bool = False
    output_excludes_reasoning: bool = False
    total_decides: bool = True  # a total that only adds up another way overrules the two above
    covers: Covers = "call"


SHAPES = {
    "gemini": Shape(
        marks="promptTokenCount candidatesTokenCount totalTokenCount thoughtsTokenCount",
        fields={
            "input": "promptTokenCount",
            "tool_input": "toolUsePromptTokenCount",
            "output": "candidatesTokenCount responseTokenCount",
            "cache_read": "cachedContentTokenCount",
            "reasoning": "thoughtsTokenCount",
            "total": "totalTokenCount",
            "input_audio_tokens": "promptTokensDetails.AUDIO.tokenCount",
            "input_image_tokens": "promptTokensDetails.IMAGE.tokenCount",
            "input_video_tokens": "promptTokensDetails.VIDEO.tokenCount",
            "cache_audio_read_tokens": "cacheTokensDetails.AUDIO.tokenCount",
            "output_audio_tokens": "candidatesTokensDetails.AUDIO.tokenCount responseTokensDetails.AUDIO.tokenCount",
            "output_image_tokens": "candidatesTokensDetails.IMAGE.tokenCount",
        },
        output_excludes_reasoning=True,
    ),
    "anthropic": Shape(
        marks="cache_creation_input_tokens cache_creation server_tool_use",
        fields={
            "input": "input_tokens",
            "output": "output_tokens",
            "cache_read": "cache_read_input_tokens",
            "cache_write": "cache_creation_input_tokens",
            "reasoning": "output_tokens_details.thinking_tokens",
            "cache_write_1h_tokens": "cache_creation.ephemeral_1h_input_tokens",
            "web_searches": "server_tool_use.web_search_requests",
        },
        input_excludes_cache=True,
    ),
    "bedrock": Shape(
        marks="cacheReadInputTokens cacheWriteInputTokens cacheReadInputTokenCount cacheWriteInputTokenCount inputTokenCount",
        fields={
            "input": "inputTokens inputTokenCount",
            "output": "outputTokens outputTokenCount",
            "cache_read": "cacheReadInputTokens cacheReadInputTokenCount",
            "cache_write": "cacheWriteInputTokens cacheWriteInputTokenCount",
            "cache_write_1h_tokens": "cacheDetails.1h.inputTokens",
            "total": "totalTokens",
        },
        input_excludes_cache=True,
        total_decides=False,
    ),
    "openai": Shape(
        marks="prompt_tokens completion_tokens input_tokens_details input_token_details seconds",
        fields={
            "input": "prompt_tokens input_tokens",
            "output": "completion_tokens output_tokens",
            "cache_read": "prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens prompt_cache_hit_tokens "
            "input_token_details.cached_tokens",
            "cache_write": "prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens "
            "cache_creation_input_tokens",
            "reasoning": "completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens",
            "total": "total_tokens",
            "input_audio_tokens": "prompt_tokens_details.audio_tokens input_tokens_details.audio_tokens "
            "input_token_details.audio_tokens",
            "input_image_tokens": "prompt_tokens_details.image_tokens input_tokens_details.image_tokens "
            "input_token_details.image_tokens",
            "cache_audio_read_tokens": "input_token_details.cached_tokens_details.audio_tokens",
            "cache_image_read_tokens": "input_token_details.cached_tokens_details.image_tokens",
            "output_audio_tokens": "completion_tokens_details.audio_tokens output_tokens_details.audio_tokens "
            "output_token_details.audio_tokens",
            "output_image_tokens": "output_tokens_details.image_tokens",
            "input_audio_seconds": "seconds",
        },
    ),
    "acp": Shape(
        marks="cachedReadTokens cachedWriteTokens cachedInputTokens thoughtTokens",
        fields={
            "input": "inputTokens",
            "output": "outputTokens",
            "cache_read": "cachedReadTokens cachedInputTokens",
            "cache_write": "cachedWriteTokens",
            "reasoning": "thoughtTokens reasoningOutputTokens",
            "total": "totalTokens",
        },
        input_excludes_cache=True,
        covers="turn",
    ),
    "acp-update": Shape(marks="used size sessionUpdate", fields={"used": "used", "size": "size"}, covers="session"),
    "pi": Shape(
        marks="cacheRead cacheWrite",
        fields={
            "input": "input",
            "output": "output",
            "cache_read": "cacheRead",
            "cache_write": "cacheWrite",
            "cache_write_1h_tokens": "cacheWrite1h",
            "reasoning": "reasoning",
            "total": "totalTokens",
        },
        input_excludes_cache=True,
    ),
    "legacy": Shape(
        marks="input output total",
        fields={"input": "input", "output": "output", "total": "total"},
        input_excludes_cache=True,
        covers="turn",
    ),
}
# Gateways add Anthropic's cache keys to OpenAI's shape, so that is looked for first.
SHAPE_ORDER = ("openai", *(name for name in SHAPES if name != "openai"))
# With nothing but these keys the counts read alike, and only the spelling says whose they are.
BARE_KEYS = {
    "inputTokens": "acp",
    "outputTokens": "acp",
    "total_tokens": "openai",
    "input_tokens": "anthropic",
    "output_tokens": "anthropic",
}
