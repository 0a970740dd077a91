"""The closed lists that rows are written in: fields and quirks."""

from typing import Final

# In the order in which `extract.normalize.inclusive` takes them.
COUNTS: Final = ("input", "output", "cache_read", "cache_write", "reasoning", "total")
# For emitters that spell their counts both ways. Each stands in when the whole is not given.
PARTIAL_COUNTS: Final = ("uncached_input", "visible_output")
# Billed on top of input and output. All their keys are added.
EXTRA_COUNTS: Final = ("extra_input", "extra_output")
# Priced but never summed, under genai-prices' names.
DETAILS: Final = (
    "cache_write_5m_tokens", "cache_write_1h_tokens",
    "input_audio_tokens", "output_audio_tokens", "cache_audio_read_tokens",
    "input_image_tokens", "output_image_tokens", "cache_image_read_tokens",
    "input_video_tokens", "output_video_tokens", "cache_video_read_tokens",
    "web_searches", "storage_searches", "rerank_searches", "code_executions",
    "audio_seconds", "input_audio_seconds", "output_audio_seconds", "input_characters", "input_document_pages", "output_images",
)  # fmt: skip
COSTS: Final = ("cost", "cost_micros", "upstream_cost")
# JSON values that are searched by their words: a usage object, and what was captured of the response and the request.
DOCUMENTS: Final = ("usage", "response", "request")
MODELS: Final = ("answered_model", "requested_model", "fallback_model")
# Few distinct values, so they are read once for each combination.
TRAITS: Final = (
    *MODELS, "model_alias", "provider", "server", "tier", "requested_tier", "speed", "region", "unlisted", "guessed",
    "input_includes_cache", "cache_ttl", "covers", "currency", "cost_source", "own_key", "error", "shown_again", "cache_hit",
    "finish_reason", "url", "batch_id", "requested_speed",
)  # fmt: skip
CONTEXT: Final = ("context_used", "context_window")
FIELDS: Final = (
    *COUNTS, *PARTIAL_COUNTS, *EXTRA_COUNTS, *DETAILS, *COSTS, *DOCUMENTS, *TRAITS, *CONTEXT,
    "operation", "ids", "agent_name", "duration_seconds", "run", "sequence", "ignored",
)  # fmt: skip

# Counts that only their words can name, since the other numbers decide whether each is a part or an addition.
COMPACTION: Final = ("compaction_input", "compaction_output")
PARTS: Final = ("input_part", "output_part")
TEXT_PARTS: Final = ("input_text_tokens", "output_text_tokens")
TIER_RESTS: Final = ("input_in_tier", "output_in_tier")  # LangChain's: without cache reads, and without reasoning
# These are priced only on a call that makes or hears speech, or makes images.
MEDIA_UNITS: Final = ("characters", "seconds", "milliseconds", "images")
SUMMED: Final = frozenset({*EXTRA_COUNTS, *COMPACTION, *PARTS})

INPUT_EXCLUDES_CACHE: Final = "input_excludes_cache"
OUTPUT_EXCLUDES_REASONING: Final = "output_excludes_reasoning"
OUTPUT_REPEATS_REASONING: Final = "output_repeats_reasoning"
TOTAL_HIDES_REASONING: Final = "total_hides_reasoning"
ZERO_COST_IS_UNKNOWN: Final = "zero_cost_is_unknown"
EXCEPTION_MEANS_FAILED: Final = "exception_means_failed"
RUNNING_TOTALS: Final = "running_totals"
CALLS_ACCUMULATE: Final = "calls_accumulate"
TOTAL_IS_TRUSTED: Final = "trusted_total"
COUNT_QUIRKS: Final = frozenset(
    {INPUT_EXCLUDES_CACHE, OUTPUT_EXCLUDES_REASONING, OUTPUT_REPEATS_REASONING, TOTAL_HIDES_REASONING}
)
QUIRKS: Final = COUNT_QUIRKS | {ZERO_COST_IS_UNKNOWN, EXCEPTION_MEANS_FAILED, RUNNING_TOTALS, CALLS_ACCUMULATE, TOTAL_IS_TRUSTED}

# Stands for a dimension's built-in keys, in a list under `attribution`.
BUILT_IN: Final = "$built_in"

# Frameworks write their own names where the provider's belongs.
NOT_PROVIDERS: Final = frozenset({
    "strands-agents", "langchain", "langgraph", "microsoft.agent_framework", "gcp.vertex.agent", "autogen", "crewai",
    "haystack", "dspy", "llamaindex", "llama_index", "semantic_kernel", "spring_ai", "agno", "mastra", "_other",
})  # fmt: skip
# What emitters write where they have no value.
PLACEHOLDERS: Final = frozenset({"none", "null", "nil", "undefined", "unknown", "n/a", "not_given", "not_available"})
