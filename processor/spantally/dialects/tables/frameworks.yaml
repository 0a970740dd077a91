# Agent frameworks. Those that follow a convention exactly have no row: Microsoft Agent Framework, Semantic Kernel, AutoGen,
# the OpenAI Agents SDK under OpenTelemetry, and Haystack and DSPy under OpenInference.

- name: pydantic-ai-agent
  when: {has: [gen_ai.aggregated_usage.*]}
  roles: [{role: agent}]
  fields:
    agent_name: [agent_name]
    requested_model: [model_name]
    input: [gen_ai.aggregated_usage.input_tokens]
    output: [gen_ai.aggregated_usage.output_tokens]
    cache_read: [gen_ai.aggregated_usage.cache_read.input_tokens, gen_ai.aggregated_usage.details.cache_read_tokens]
    cache_write: [gen_ai.aggregated_usage.cache_creation.input_tokens, gen_ai.aggregated_usage.details.cache_write_tokens]
    reasoning: [gen_ai.aggregated_usage.reasoning.output_tokens]

- name: pydantic-ai
  like: gen-ai
  when: {scope: pydantic-ai}
  roles:
    - {role: call, has: [pydantic_ai.model_request.attempt]}
    - {role: agent, has: [agent_name], lacks: [gen_ai.operation.name]}
  fields:
    agent_name: [agent_name]

# Release 1.20 leaves the cache out of input on Bedrock. Its total shows that.
- name: strands
  like: gen-ai
  when: {scope: strands.telemetry.tracer}
  quirks: [running_totals]

# Strands for TypeScript passes on Anthropic's and Bedrock's input, and adds up its total from that.
- name: strands-typescript-anthropic
  like: strands-typescript
  when:
    has: [gen_ai.event.start_time]
    lacks: [gen_ai.server.time_to_first_token]  # Strands for Python, which adds the cache in, has this
    attributes: {gen_ai.request.model: [claude*, "*anthropic.claude*"]}
  quirks: [input_excludes_cache]

# The scope and the provider are the service's name.
- name: strands-typescript
  like: gen-ai
  when: {has: [gen_ai.event.start_time]}
  fields: {provider: []}
  quirks: [running_totals]

# Before 2.0, a model runs its own tool loop, and each request's span has the sum so far. From 2.0, each has its own parent.
- name: spring-ai
  like: gen-ai
  when: {scope: org.springframework.boot, lacks: [gen_ai.usage.cache_read.input_tokens]}
  fields:
    finish_reason: [gen_ai.response.finish_reasons]
  quirks: [calls_accumulate]

# It passes on each vendor's counts.
- name: pipecat-anthropic
  like: gen-ai
  when: {scope: pipecat, attributes: {gen_ai.request.model: [claude*, "*anthropic.claude*", "*amazon.nova*"]}}
  quirks: [input_excludes_cache]

- name: pipecat-gemini
  like: gen-ai
  when: {scope: pipecat, attributes: {gen_ai.provider.name: [gcp.*, google]}}
  quirks: [output_excludes_reasoning]

# Nodes, adapters and attempts repeat the model's name around each request. A failed attempt is a call of its own.
- name: livekit
  like: gen-ai
  when: {scope: livekit-agents}
  roles:
    - {role: call, has: [lk.tts_metrics]}
    - {role: other, failed: false, has: [gen_ai.request.model], lacks: [gen_ai.operation.name, gen_ai.usage.*, lk.*_metrics]}

# Before 2.0, `call_llm` wraps each call, and only its copy of the response has the cache and the thoughts.
- name: google-adk-1
  like: gen-ai
  when: {scope: gcp.vertex.agent, name: call_llm, lacks: [gen_ai.usage.reasoning.output_tokens]}
  roles: [{role: call}]
  fields:
    cache_read: [gcp.vertex.agent.llm_response#usage_metadata.cached_content_token_count]
    reasoning: [gcp.vertex.agent.llm_response#usage_metadata.thoughts_token_count]
    total: [gcp.vertex.agent.llm_response#usage_metadata.total_token_count]
  quirks: [output_excludes_reasoning]

- name: google-adk-gemini
  like: gen-ai
  when: {scope: gcp.vertex.agent, attributes: {gen_ai.provider.name: [gcp.*, gemini, vertex_ai]}}

# Through LiteLLM, ADK adds reasoning to an output that already holds it. The model then has a prefix, and the event has no model.
- name: google-adk-litellm
  like: gen-ai
  when: {scope: gcp.vertex.agent, attributes: {gen_ai.request.model: "*/*"}, has: [gen_ai.usage.reasoning.output_tokens]}
  roles:
    - {role: call, name: call_llm}
  quirks: [output_repeats_reasoning]

- name: google-adk-litellm-event
  like: google-adk-litellm
  when: {scope: gcp.vertex.agent, signal: event, has: [gen_ai.provider.name], lacks: [gen_ai.request.model]}

- name: langsmith
  like: gen-ai
  when: {has: [langsmith.span.kind]}
  roles:
    - {role: call, attributes: {langsmith.span.kind: [llm, LLM, embedding]}}
    - {role: tool, attributes: {langsmith.span.kind: [tool, TOOL]}}
    - {role: step}
  fields:
    provider: [langsmith.metadata.ls_provider]
    requested_model: [gen_ai.request.model, langsmith.metadata.ls_model_name]
    cache_read: [langsmith.metadata.usage_metadata#input_token_details.cache_read]
    cache_write: [langsmith.metadata.usage_metadata#input_token_details.cache_creation]
    reasoning: [langsmith.metadata.usage_metadata#output_token_details.reasoning]
    cache_write_5m_tokens: [langsmith.metadata.usage_metadata#input_token_details.ephemeral_5m_input_tokens]
    cache_write_1h_tokens: [langsmith.metadata.usage_metadata#input_token_details.ephemeral_1h_input_tokens]
    input_audio_tokens: [langsmith.metadata.usage_metadata#input_token_details.audio]
    output_audio_tokens: [langsmith.metadata.usage_metadata#output_token_details.audio]

- name: agno-anthropic
  like: agno
  when: {scope: openinference.instrumentation.agno, attributes: {llm.provider: [Anthropic, anthropic, AwsBedrock]}}
  quirks: [input_excludes_cache]

- name: agno-gemini
  like: agno
  when: {scope: openinference.instrumentation.agno, attributes: {llm.provider: [Google, google]}}
  quirks: [output_excludes_reasoning]

- name: agno
  like: openinference-requested
  when: {scope: openinference.instrumentation.agno}
  fields:
    agent_name: [agno.agent, agno.team, graph.node.name, $name~*.run, $name~*.arun]

- name: smolagents
  like: openinference-requested
  when: {scope: openinference.instrumentation.smolagents}
  fields:
    agent_name: [$name~*.run]
  quirks: [running_totals]

- name: llamaindex
  like: openinference-requested
  when: {scope: openinference.instrumentation.llama_index}
  roles:
    # Of kind LLM and with a model, but it only builds the request.
    - {role: other, name: "*._prepare_chat_with_tools"}
  fields:
    agent_name: []

- name: crewai
  like: openinference
  when: {scope: openinference.instrumentation.crewai}
  fields:
    agent_name: [graph.node.id]
  quirks: [running_totals]

# Their spans of kind AGENT that lack `agent.name` are named after a workflow or a method.
- name: openinference-unnamed-agents
  like: openinference
  when: {scope: openinference.instrumentation.openai_agents}
  fields:
    agent_name: []

# The calls that it sees have their output from the start of each stream. The result of the query has all of it.
- name: openinference-claude-agent-sdk
  like: openinference-unnamed-agents
  when: {scope: [openinference.instrumentation.claude_agent_sdk, "@arizeai/openinference-instrumentation-claude-agent-sdk"]}
  quirks: [trusted_total]

# Both vocabularies are on one span, and only OpenInference's output is sure to hold the thoughts.
- name: openinference-google-adk
  like: openinference
  when: {scope: openinference.instrumentation.google_adk}
  fields:
    agent_name: []
