# Rates that genai-prices lacks, written as under `prices.extra_rates` in a config. Where the list has a rate, that one wins.
# Of the rows that match, the first wins. `provider: google` covers both the Gemini API and Vertex AI.

# Keeping a call in one region. Older models have no premium, so they are named, and a new model has it.
- when: {provider: openai, residency: gov}
  multiplier: 1.1
  source: fedramp_uplift_multiplier in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when:
    provider: openai
    residency: "*"
    model_family: [
      gpt-3*, gpt-4*, gpt-5, gpt-5-*, gpt-5.1*, gpt-5.2*, gpt-5.3*, o1*, o3*, o4*, chatgpt-*, codex-mini, computer-use, gpt-audio*,
      gpt-image-1*, gpt-realtime, gpt-realtime-mini, text-*, tts-*, whisper-1, moderation,
    ]
  multiplier: 1
  source: https://developers.openai.com/api/docs/guides/data-residency, on models from before 2026-03-05
  checked: 2027-01-02
- when: {provider: openai, residency: "*"}
  multiplier: 1.1
  source: https://developers.openai.com/api/docs/guides/data-residency
  checked: 2027-01-02
- when: {provider: anthropic, residency: us, model_family: [claude-3*, "claude-*-4-0", "claude-*-4-1", "claude-*-4-5"]}
  multiplier: 1
  source: provider_specific_entry in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: anthropic, residency: us}
  multiplier: 1.1
  source: provider_specific_entry in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: google-vertex, residency: "*", model_family: [claude-3*, "claude-*-4-0", "claude-*-4-1"]}
  multiplier: 1
  source: regional_endpoint_uplift_multiplier in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: google-vertex, residency: "*", model_family: claude-*}
  multiplier: 1.1
  source: regional_endpoint_uplift_multiplier in the price table of LiteLLM 1.115.1, and the comments in genai-prices 0.4.2
  checked: 2027-01-02
- when:
    provider: google-vertex
    residency: "*"
    model_family: [gemini-3.1-flash-lite, gemini-3.1-flash-image*, gemini-3.*-flash, gemini-3.*-flash-lite, gemini-4-*, gemini-helium]
  since: 2026-07-01
  multiplier: 1.1
  source: https://github.com/BerriAI/litellm/pull/37543, and the comments in genai-prices 0.4.2
  checked: 2027-01-02
- when: {provider: google-vertex, residency: "*", model_family: [gemini-1*, gemini-2*, gemini-3*, gemini-live-2*, "*embedding*"]}
  multiplier: 1
  source: regional_endpoint_uplift_multiplier in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: x-ai, residency: us}
  multiplier: 1.1
  source: https://docs.x.ai/developers/advanced-api-usage/regions
  checked: 2027-01-02
# The list has Bedrock's global and regional prices. GovCloud asks 1.2 times the global one, where other regions ask 1.1.
- when: {provider: aws, residency: us-gov, model_family: ["claude-*-4-5", "claude-*-4-8", "claude-*-5*"]}
  multiplier: 1.090909090909
  source: the us-gov entries in the price table of LiteLLM 1.115.1
  checked: 2027-01-02

# Tiers.
- when: {provider: [openai, anthropic, google, azure, aws, mistral], tier: batch}
  multiplier: 0.5
  source: the rates that end in _batches in the price table of LiteLLM 1.115.1, and the comments in genai-prices 0.4.2
  checked: 2027-01-02
- when: {provider: x-ai, tier: batch, model_family: grok-4.*}
  multiplier: 0.8
  source: the rates that end in _batches in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: voyageai, tier: batch}
  multiplier: 0.67
  source: the comments in genai-prices 0.4.2
  checked: 2027-01-02
- when: {provider: [openai, google, azure, aws], tier: flex}
  multiplier: 0.5
  source: the rates that end in _flex in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: google, tier: priority, model_family: gemini-*}
  multiplier: 1.8
  source: the rates that end in _priority in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: aws, tier: priority}
  multiplier: 1.75
  source: the rates that end in _priority in the price table of LiteLLM 1.115.1
  checked: 2027-01-02

# What is free. The list gives these no rates, which elsewhere means that it does not know them.
- when: {variant: free}
  multiplier: 0
  source: genai-prices 0.4.2 has no rate for any of OpenRouter's free variants
  checked: 2027-01-02
- when: {variant: free}
  per_million: {input: 0, output: 0}
  source: genai-prices 0.4.2 has no rate for any of OpenRouter's free variants
  checked: 2027-01-02
- when: {provider: openai, model: moderation}
  per_million: {input: 0, output: 0}
  source: omni-moderation-latest in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: gemini, model: [gemma-4-26b-a4b-it, gemma-4-31b-it]}
  per_million: {input: 0, output: 0}
  source: the comments in genai-prices 0.4.2
  checked: 2027-01-02

# Where Vertex AI differs from the Gemini API.
- when: {provider: google-vertex, model: gemini-2.0-flash}
  per_million: {input: 0.15, output: 0.6, cache_read: 0.0375, input_audio: 1}
  source: vertex_ai/gemini-2.0-flash in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
- when: {provider: google-vertex, model_family: [text-embedding-004, text-embedding-005, text-multilingual-embedding-002]}
  per_million: {input: 0.1, output: 0}
  source: the price table of LiteLLM 1.115.1
  checked: 2027-01-02

# Tools.
- when: {provider: google-vertex, model_family: claude-*}
  per_thousand: {web_searches: 10}
  source: search_context_cost_per_query in the price table of LiteLLM 1.115.1, and the comments in genai-prices 0.4.2
  checked: 2027-01-02
- when: {provider: openai, model: gpt-5.3-codex}
  per_thousand: {web_searches: 10}
  source: search_context_cost_per_query in the price table of LiteLLM 1.115.1
  checked: 2027-01-02
