# Instrumentation libraries, where they depart from the convention that they follow.

# Bedrock's own counts, passed on as they are. OpenInference adds the cache in, so it needs no row.
- name: otel-bedrock
  like: gen-ai
  when: {scope: [opentelemetry.instrumentation.genai.bedrock, opentelemetry.instrumentation.botocore*]}
  quirks: [input_excludes_cache]

- name: openllmetry-bedrock
  like: gen-ai
  when: {scope: [opentelemetry.instrumentation.bedrock, "@traceloop/instrumentation-bedrock"]}
  quirks: [input_excludes_cache]

- name: openllmetry-gemini
  like: gen-ai
  when: {scope: [opentelemetry.instrumentation.google_generativeai, opentelemetry.instrumentation.vertexai]}
  quirks: [total_hides_reasoning]

- name: openlit
  like: gen-ai
  template: true
  roles:
    # A failed call may have no attributes at all.
    - {role: call, failed: true, name: [chat *, embeddings *, text_completion *], lacks: [gen_ai.operation.name]}
  fields:
    fallback_model: [$name~chat *, $name~embeddings *]
    total: []
  quirks: [zero_cost_is_unknown]

- name: openlit-anthropic
  like: openlit
  when: {scope: openlit.instrumentation.anthropic}
  fields: {provider: [gen_ai.provider.name, =anthropic]}
  quirks: [input_excludes_cache]

- name: openlit-bedrock
  like: openlit
  when: {scope: openlit.instrumentation.bedrock}
  fields: {provider: [gen_ai.provider.name, =aws.bedrock]}
  quirks: [input_excludes_cache]

- name: openlit-gemini
  like: openlit
  when: {scope: [openlit.instrumentation.google_ai_studio, openlit.instrumentation.vertexai]}
  quirks: [output_excludes_reasoning]

- name: openlit-other
  like: openlit
  when: {scope: openlit*}

# A stream is a request span without counts, then a zero-length span with them. The first is the call only if it failed.
- name: logfire
  like: gen-ai
  when: {scope: [logfire.openai, logfire.anthropic]}
  roles:
    - role: other
      failed: false
      attributes: {logfire.span_type: span, gen_ai.operation.name: [chat, text_completion]}
      lacks: [gen_ai.usage.input_tokens, gen_ai.response.id]
    - {role: other, attributes: {logfire.span_type: pending_span}}
  fields:
    duration_seconds: [duration]
    reasoning: [gen_ai.usage.reasoning.output_tokens, gen_ai.usage.raw#output_tokens_details.thinking_tokens]
    cache_write_1h_tokens: [gen_ai.usage.raw#cache_creation.ephemeral_1h_input_tokens]
    web_searches: [gen_ai.usage.raw#server_tool_use.web_search_requests]
    input_audio_tokens: [gen_ai.usage.raw#prompt_tokens_details.audio_tokens]
    output_audio_tokens: [gen_ai.usage.raw#completion_tokens_details.audio_tokens]

# Logfire announces a span when it starts, with the attributes that it has by then.
- name: logfire-pending
  when: {attributes: {logfire.span_type: pending_span}}
  roles: [{role: other}]

# Usage is a vendor's object, or Langfuse's own buckets, which do not overlap.
- name: langfuse
  like: gen-ai
  when: {has: [langfuse.observation.type], lacks: [gen_ai.operation.name, openinference.span.kind]}
  roles:
    - role: failed_call
      attributes: {langfuse.observation.type: [generation, embedding], langfuse.observation.level: ERROR}
    - {role: call, attributes: {langfuse.observation.type: [generation, embedding]}}
    - {role: agent, attributes: {langfuse.observation.type: agent}}
    - {role: tool, attributes: {langfuse.observation.type: tool}}
    - {role: step}
  fields:
    agent_name: [$name]
    answered_model: [gen_ai.response.model, langfuse.observation.model.name]
    usage: [langfuse.observation.usage_details]
    cost: [langfuse.observation.cost_details#total]
  quirks: [zero_cost_is_unknown]

# For Bedrock, MLflow takes the model id's region for the provider.
- name: mlflow-bedrock
  like: mlflow
  when: {attributes: {mlflow.llm.provider: [us, eu, apac, au, jp, ca, global, us-gov]}}
  fields: {provider: [=aws.bedrock]}

- name: mlflow
  like: gen-ai
  when: {has: [mlflow.spanType]}
  roles:
    - {role: call, attributes: {mlflow.spanType: [CHAT_MODEL, LLM, EMBEDDING]}}
    - {role: agent, attributes: {mlflow.spanType: AGENT}}
    - {role: tool, attributes: {mlflow.spanType: TOOL}}
    - {role: step}
  fields:
    agent_name: [$name]
    provider: [mlflow.llm.provider]
    requested_model: [mlflow.llm.model, model]
    input: [mlflow.chat.tokenUsage#input_tokens]
    output: [mlflow.chat.tokenUsage#output_tokens]
    total: [mlflow.chat.tokenUsage#total_tokens]
    cache_read: [mlflow.chat.tokenUsage#cache_read_input_tokens]
    cache_write: [mlflow.chat.tokenUsage#cache_creation_input_tokens]
    cache_write_1h_tokens: [mlflow.chat.tokenUsage#cache_creation_input_tokens_above_1hr]

# The provider's own answer, below LiteLLM's span. Under a span of the application's, only these keep each call's counts.
- name: litellm-raw
  template: true
  fields:
    answered_model: [llm.*.model]
    tier: [llm.*.service_tier]
    ids: [llm.*.id]

- name: litellm-raw-anthropic
  like: litellm-raw
  when: {scope: litellm, name: raw_gen_ai_request, has: [llm.*.usage], attributes: {llm.*.type: message}}
  fields:
    input: [llm.*.usage#input_tokens]
    output: [llm.*.usage#output_tokens]
    cache_read: [llm.*.usage#cache_read_input_tokens]
    cache_write: [llm.*.usage#cache_creation_input_tokens]
    reasoning: [llm.*.usage#output_tokens_details.thinking_tokens]
    cache_write_1h_tokens: [llm.*.usage#cache_creation.ephemeral_1h_input_tokens]
    web_searches: [llm.*.usage#server_tool_use.web_search_requests]
  quirks: [input_excludes_cache]

- name: litellm-raw-openai
  like: litellm-raw
  when: {scope: litellm, name: raw_gen_ai_request, has: [llm.*.usage, llm.*.object]}
  fields:
    input: [llm.*.usage#prompt_tokens, llm.*.usage#input_tokens]
    output: [llm.*.usage#completion_tokens, llm.*.usage#output_tokens]
    total: [llm.*.usage#total_tokens]
    cache_read: [llm.*.usage#prompt_tokens_details.cached_tokens, llm.*.usage#input_tokens_details.cached_tokens]
    cache_write: [llm.*.usage#prompt_tokens_details.cache_write_tokens, llm.*.usage#input_tokens_details.cache_write_tokens]
    reasoning: [llm.*.usage#completion_tokens_details.reasoning_tokens, llm.*.usage#output_tokens_details.reasoning_tokens]

- name: litellm-raw-other
  when: {scope: litellm, name: raw_gen_ai_request, lacks: [llm.*.usage*]}
  roles: [{role: other}]

# Whatever the scope, since under an open span LiteLLM writes onto that span.
- name: litellm
  like: gen-ai
  when: {has: [litellm.call_id]}
  roles:
    - {role: other, attributes: {litellm.cache_hit: [true, "True"]}}  # answered from LiteLLM's own cache
    - {role: call, signal: span, has: [llm.request.type]}
  fields:
    model_alias: [litellm.model_group]
    cost: [gen_ai.cost.total_cost, litellm.cost.total]
    cache_read: [gen_ai.usage.cache_read.input_tokens, metadata.usage_object#prompt_tokens_details.cached_tokens]
    cache_write:
      - gen_ai.usage.cache_creation.input_tokens
      - metadata.usage_object#prompt_tokens_details.cache_write_tokens
      - metadata.usage_object#cache_creation_input_tokens
    reasoning: [metadata.usage_object#completion_tokens_details.reasoning_tokens]
    cache_write_1h_tokens: [metadata.usage_object#prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens]
    input_audio_tokens: [metadata.usage_object#prompt_tokens_details.audio_tokens]
    output_audio_tokens: [metadata.usage_object#completion_tokens_details.audio_tokens]
    web_searches: [metadata.usage_object#server_tool_use.web_search_requests]
  quirks: [zero_cost_is_unknown]

- name: litellm-v2
  like: litellm
  when: {scope: litellm}

# OpenInference says `google` and `vertexai` for the Gemini API too, so these two tell Vertex AI in other ways.
- name: openinference-vertexai
  like: openinference
  when: {scope: openinference.instrumentation.vertexai}
  fields: {provider: [=gcp.vertex_ai]}

- name: openinference-langchain-google
  like: openinference
  when: {scope: openinference.instrumentation.langchain, attributes: {llm.provider: google}}
  fields: {provider: ["metadata#ls_provider"]}

# A response that is fetched again is described like a new one, but for its empty request.
- name: openinference-retrieved
  like: openinference
  when: {scope: openinference.instrumentation.openai, name: Response, attributes: {llm.invocation_parameters: "{}"}}
  fields: {shown_again: [=true]}

# It names the model that was asked for, often with a routing prefix.
- name: openinference-litellm
  like: openinference-requested
  when: {scope: openinference.instrumentation.litellm}

- name: openinference-requested
  like: openinference
  template: true
  fields:
    answered_model: []
    requested_model: [llm.model_name, embedding.model_name]
