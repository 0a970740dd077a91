"""The closed lists that rows are written in: fields and quirks."""

from typing import Final

# In the order in which `reading.counts.inclusive` takes them.
COUNTS: Final = ("input", "output", "cache_read", "cache_write", "reasoning", "total")
# For emitters that spell their counts both ways. Each stands in when the whole is not given.
PARTIAL_COUNTS: Final = ("uncached_input", "visible_output")
# Priced but never summed, under genai-prices' names.
DETAILS: Final = (
    "cache_write_5m_tokens", "cache_write_1h_tokens",
    "input_audio_tokens", "output_audio_tokens", "cache_audio_read_tokens",
    "input_image_tokens", "output_image_tokens", "cache_image_read_tokens",
    "input_video_tokens", "output_video_tokens", "cache_video_read_tokens",
    "web_searches", "storage_searches", "rerank_searches", "code_executions",
    "audio_seconds", "input_audio_seconds", "output_audio_seconds", "input_characters", "input_document_pages",
)  # fmt: skip
COSTS: Final = ("cost", "cost_micros")
# Few distinct values, so they are read once for each combination.
TRAITS: Final = (
    "provider", "answered_model", "requested_model", "fallback_model", "server", "tier", "speed", "unlisted", "guessed",
    "input_includes_cache", "cache_ttl", "covers", "currency", "cost_source", "error",
)  # fmt: skip
CONTEXT: Final = ("context_used", "context_window")
FIELDS: Final = (
    *COUNTS, *PARTIAL_COUNTS, *DETAILS, *COSTS, *TRAITS, *CONTEXT, "ids", "agent_name", "duration_seconds", "run", "sequence",
)  # fmt: skip

INPUT_EXCLUDES_CACHE: Final = "input_excludes_cache"
OUTPUT_EXCLUDES_REASONING: Final = "output_excludes_reasoning"
OUTPUT_REPEATS_REASONING: Final = "output_repeats_reasoning"
TOTAL_HIDES_REASONING: Final = "total_hides_reasoning"
ZERO_COST_IS_UNKNOWN: Final = "zero_cost_is_unknown"
EXCEPTION_MEANS_FAILED: Final = "exception_means_failed"
RUNNING_TOTALS: Final = "running_totals"
COUNT_QUIRKS: Final = frozenset(
    {INPUT_EXCLUDES_CACHE, OUTPUT_EXCLUDES_REASONING, OUTPUT_REPEATS_REASONING, TOTAL_HIDES_REASONING}
)
QUIRKS: Final = COUNT_QUIRKS | {ZERO_COST_IS_UNKNOWN, EXCEPTION_MEANS_FAILED, RUNNING_TOTALS}

# Frameworks write their own names where the provider's belongs.
NOT_PROVIDERS: Final = frozenset({
    "strands-agents", "langchain", "langgraph", "microsoft.agent_framework", "gcp.vertex.agent", "autogen", "crewai",
    "haystack", "dspy", "llamaindex", "llama_index", "semantic_kernel", "spring_ai", "agno", "mastra", "_other",
})  # fmt: skip
