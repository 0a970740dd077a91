# The conventions themselves. They come last, and read any emitter that has no row of its own.

- name: common
  template: true
  fields:
    answered_model: [spantally.context.model]
    context_used: [spantally.context.used_tokens]
    context_window: [spantally.context.window_tokens]
    covers: [spantally.usage.covers]
    cache_write_1h_tokens: [spantally.usage.cache_write_1h_tokens]
    input_audio_tokens: [spantally.usage.input_audio_tokens]
    output_audio_tokens: [spantally.usage.output_audio_tokens]
    cache_audio_read_tokens: [spantally.usage.cache_audio_read_tokens]
    input_image_tokens: [spantally.usage.input_image_tokens]
    output_image_tokens: [spantally.usage.output_image_tokens]
    cache_image_read_tokens: [spantally.usage.cache_image_read_tokens]
    input_video_tokens: [spantally.usage.input_video_tokens]
    storage_searches: [spantally.usage.storage_searches]
    input_audio_seconds: [spantally.usage.input_audio_seconds]
    run: [prompt.id, prompt_id, session.id, gen_ai.conversation.id, conversation.id]
    sequence: [event.sequence, event.timestamp, log.record.uid, duration_ms]
  labels:
    tenant:
      - spantally.tenant
      - tenant.id
      - tenant_id
      - tenant
      - adk.tenant
      - traceloop.association.properties.tenant_id
      - traceloop.association.properties.tenant
      - langfuse.trace.metadata.tenant_id
      - langfuse.trace.metadata.tenant
      - langsmith.metadata.tenant_id
      - langsmith.metadata.tenant
      - mlflow.traceTag.tenant_id
      - mlflow.traceTag.tenant
      - ai.telemetry.metadata.tenantId
      - ai.telemetry.metadata.tenant
      - ai.settings.context.tenantId
      - ai.settings.context.tenant
      - metadata#tenant_id
      - metadata#tenantId
      - metadata#tenant
      - metadata.requester_metadata#tenant_id
      - metadata.requester_metadata#tenant
      - metadata.user_api_key_team_id
    user:
      - spantally.user
      - user.id
      - enduser.id
      - user_id
      - adk.user
      - ag.user.id
      - langfuse.user.id
      - traceloop.association.properties.user_id
      - langsmith.metadata.user_id
      - ai.telemetry.metadata.userId
      - ai.settings.context.userId
      - metadata#user_id
      - metadata#userId
      - metadata.user_api_key_end_user_id
      - llm.user
      - metadata.user_api_key_user_id
    session:
      - spantally.session
      - session.id
      - session_id
      - langfuse.session.id
      - ag.session.id
      - pydantic_ai.root_conversation_id
      - gen_ai.conversation.id
      - conversation.id
      - gcp.vertex.agent.session_id
      - traceloop.association.properties.session_id
      - traceloop.association.properties.thread_id
      - langsmith.metadata.session_id
      - langsmith.metadata.thread_id
      - ai.telemetry.metadata.sessionId
      - ai.settings.context.sessionId
      - metadata#session_id
      - metadata#thread_id
      - metadata#sessionId
    agent:
      - spantally.agent
      # Before gen_ai.agent.name, which OpenLLMetry leaves as the outer agent's in a LangChain sub-agent.
      - traceloop.association.properties.lc_agent_name
      - gen_ai.agent.name
      - agent.name
      - adk.agent
      - langsmith.metadata.lc_agent_name
      - metadata#lc_agent_name
      - ai.telemetry.functionId
    agent_version: [spantally.agent_version, gen_ai.agent.version, agent.version, adk.agent_version, ag.refs.application_revision.version]
    definition: [spantally.definition, agent.definition, adk.definition, langfuse.trace.metadata.definition_revision, ag.refs.variant.slug]
    prompt_version:
      - spantally.prompt_version
      - gen_ai.prompt.version
      - prompt.version
      - adk.prompt_version
      - langfuse.trace.metadata.prompt_version
      - langfuse.observation.prompt.version
      - llm.prompt_template.version
      - metadata#prompt_version
    task_class: [spantally.task_class, task.class, task_class, adk.task_class, langfuse.trace.metadata.task_class, metadata#task_class]
    account: [spantally.account, account.id]
    run_id: [adk.run_id]

- name: gen-ai-keys
  template: true
  roles:
    - {role: other, attributes: {gen_ai.operation.name: create_agent}}
    - {role: agent, attributes: {gen_ai.operation.name: [invoke_agent, invoke_workflow]}}
    - {role: tool, attributes: {gen_ai.operation.name: execute_tool}}
    - {role: step, attributes: {gen_ai.operation.name: [retrieval, plan, agent_step, chain, execute_task, execute_event_loop_cycle]}}
    - {role: call, signal: span, attributes: {gen_ai.operation.name: [chat, generate_content, text_completion, embeddings]}}
    - {role: call, signal: event, name: gen_ai.client.inference.operation.details}
  fields:
    operation: [gen_ai.operation.name, llm.request.type]
    provider: [gen_ai.provider.name, gen_ai.system]
    answered_model: [gen_ai.response.model]
    requested_model: [gen_ai.request.model]
    server: [server.address, gen_ai.openai.api_base]
    tier: [openai.response.service_tier, gen_ai.openai.response.service_tier, anthropic.response.service_tier, gen_ai.response.service_tier]
    speed: [anthropic.response.speed, anthropic.usage.speed, gen_ai.response.speed]
    ids: [gen_ai.response.id, anthropic.request.id, aws.request_id]
    error: [error.type, error.message]
    input: [gen_ai.usage.input_tokens, gen_ai.usage.prompt_tokens]
    output: [gen_ai.usage.output_tokens, gen_ai.usage.completion_tokens]
    total: [gen_ai.usage.total_tokens, llm.usage.total_tokens]
    cache_read:
      - gen_ai.usage.cache_read.input_tokens
      - gen_ai.usage.cache_read_input_tokens
      - gen_ai.usage.input_tokens.cached
      - gen_ai.usage.details.cache_read_tokens
      - gen_ai.usage.details.cache_read_input_tokens
    cache_write:
      - gen_ai.usage.cache_write.input_tokens
      - gen_ai.usage.cache_creation.input_tokens
      - gen_ai.usage.cache_write_input_tokens
      - gen_ai.usage.cache_creation_input_tokens
      - gen_ai.usage.input_tokens.cache_write
      - gen_ai.usage.details.cache_write_tokens
      - gen_ai.usage.details.cache_creation_input_tokens
    reasoning:
      - gen_ai.usage.reasoning.output_tokens
      - gen_ai.usage.reasoning_tokens
      - llm.usage.reasoning_tokens
      - gen_ai.usage.output_tokens.reasoning
      - gen_ai.usage.details.reasoning_tokens
      - gen_ai.usage.details.thinking_tokens
      - gen_ai.usage.details.thoughts_tokens
    cache_write_5m_tokens: [anthropic.usage.cache_creation.ephemeral_5m_input_tokens, gen_ai.usage.cache_creation.5m_input_tokens]
    cache_write_1h_tokens: [anthropic.usage.cache_creation.ephemeral_1h_input_tokens, gen_ai.usage.cache_creation.1h_input_tokens]
    input_audio_tokens: [gen_ai.usage.audio.input_tokens, gen_ai.usage.details.input_audio_tokens]
    output_audio_tokens: [gen_ai.usage.audio.output_tokens, gen_ai.usage.details.output_audio_tokens]
    cache_audio_read_tokens: [gen_ai.usage.audio.cache_read.input_tokens, gen_ai.usage.details.cache_audio_read_tokens]
    input_image_tokens: [gen_ai.usage.image.input_tokens]
    output_image_tokens: [gen_ai.usage.image.output_tokens]
    cache_image_read_tokens: [gen_ai.usage.image.cache_read.input_tokens]
    web_searches:
      - spantally.usage.web_searches
      - anthropic.usage.server_tool_use.web_search_requests
      - gen_ai.usage.server_tool_use.web_search_requests
      - gen_ai.usage.details.web_search_requests
    cost: [gen_ai.usage.cost.amount, gen_ai.usage.cost, gen_ai.usage.total_cost, operation.cost]
    currency: [gen_ai.usage.cost.currency]
    cost_source: [gen_ai.usage.cost.source]
    # Agenta's markers, which its runners put beside the standard keys.
    input_includes_cache: [agenta.usage.input_tokens_includes_cache]
    cache_ttl: [agenta.usage.cache_write_ttl]
    unlisted: [agenta.model.custom_connection]

- name: openinference-keys
  template: true
  roles:
    - {role: call, attributes: {openinference.span.kind: [LLM, EMBEDDING]}, signal: span}
    - {role: agent, attributes: {openinference.span.kind: AGENT}}
    - {role: tool, attributes: {openinference.span.kind: TOOL}}
    - {role: step, has: [openinference.span.kind]}
  fields:
    provider: [llm.provider, llm.system]
    answered_model: [llm.response.model_name, llm.model_name, embedding.model_name]
    requested_model: [llm.request.model_name]
    fallback_model: [llm.invocation_parameters#model, embedding.invocation_parameters#model]
    input: [llm.token_count.prompt]
    output: [llm.token_count.completion]
    total: [llm.token_count.total]
    cache_read: [llm.token_count.prompt_details.cache_read]
    cache_write: [llm.token_count.prompt_details.cache_write]
    reasoning: [llm.token_count.completion_details.reasoning]
    input_audio_tokens: [llm.token_count.prompt_details.audio]
    output_audio_tokens: [llm.token_count.completion_details.audio]
    cost: [llm.cost.total]

# OpenLLMetry before it took up the operation name.
- name: openllmetry-keys
  template: true
  roles:
    - {role: agent, attributes: {traceloop.span.kind: agent}}
    - {role: tool, attributes: {traceloop.span.kind: tool}}
    - {role: step, has: [traceloop.span.kind]}
    - {role: call, signal: span, attributes: {llm.request.type: [chat, completion, embedding, rerank]}}
  fields:
    agent_name: [traceloop.entity.name]

# With no word on what a record is, counts make it a call. So does a failure that names a model. Words decide the rest.
- name: untyped-calls
  template: true
  roles:
    - {role: call, has: [gen_ai.usage.*_tokens]}
    - {role: call, has: [llm.token_count.*]}
    - {role: call, has: [gen_ai.usage.cost*, gen_ai.request.model]}
    - {role: call, failed: true, has: [gen_ai.request.model], lacks: [gen_ai.operation.name]}
    - {role: by_words}

- name: gen-ai-embeddings
  like: gen-ai
  when:
    attributes: {gen_ai.operation.name: embeddings}
    has: [gen_ai.usage.total_tokens]
    lacks: [gen_ai.usage.input_tokens, gen_ai.usage.prompt_tokens]
  fields: {input: [gen_ai.usage.total_tokens]}

# OpenRouter's answers carry what it charged.
- name: openrouter
  like: gen-ai
  when: {attributes: {gen_ai.provider.name: openrouter}, has: [gen_ai.usage.*cost], lacks: [gen_ai.usage.cost.source]}
  fields: {cost_source: [=gateway]}

- name: openrouter-system
  like: openrouter
  when: {attributes: {gen_ai.system: openrouter}, has: [gen_ai.usage.*cost], lacks: [gen_ai.usage.cost.source]}

- name: openinference
  like: [openinference-keys, gen-ai-keys]
  when: {has: [openinference.span.kind], lacks: [gen_ai.operation.name]}
  fields:
    agent_name: [$name~invoke_agent *, $name]
  quirks: [zero_cost_is_unknown]

- name: gen-ai
  like: [gen-ai-keys, openinference-keys, openllmetry-keys, untyped-calls]
  when: {scope: "*"}
