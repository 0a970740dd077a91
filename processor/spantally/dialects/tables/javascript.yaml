# JavaScript SDKs. AI SDK 7 and Mastra follow the GenAI conventions.

# `gateway` is Vercel's, which the AI SDK uses unless it is given a provider.
- name: ai-sdk-gateway
  like: ai-sdk
  when: {has: [ai.operationId], attributes: {ai.model.provider: gateway}}
  fields: {provider: [=vercel]}

# Version 5 passes on Anthropic's input, which leaves out the cache. Only later versions have `noCacheTokens`.
- name: ai-sdk-5-anthropic
  like: ai-sdk
  when:
    has: [ai.operationId]
    attributes: {ai.model.provider: ["*anthropic*", amazon-bedrock]}
    lacks: [ai.usage.inputTokenDetails.noCacheTokens]
  fields:
    cache_read:
      - ai.usage.cachedInputTokens
      - ai.response.providerMetadata#anthropic.usage.cache_read_input_tokens
      - ai.response.providerMetadata#anthropic.cacheReadInputTokens
      - ai.response.providerMetadata#bedrock.usage.cacheReadInputTokens
    cache_write:
      - ai.response.providerMetadata#anthropic.usage.cache_creation_input_tokens
      - ai.response.providerMetadata#anthropic.cacheCreationInputTokens
      - ai.response.providerMetadata#bedrock.usage.cacheWriteInputTokens
  quirks: [input_excludes_cache]

# Its function id is always `session.llm`, which is no agent's name.
- name: opencode
  like: ai-sdk
  when: {scope: opencode, has: [ai.operationId]}
  labels: {agent: []}

- name: ai-sdk
  like: gen-ai
  when: {has: [ai.operationId]}
  roles:
    - {role: call, attributes: {ai.operationId: ["*.doGenerate", "*.doStream", "*.doEmbed"]}}
    - {role: tool, attributes: {ai.operationId: ai.toolCall}}
    - {role: agent, attributes: {ai.operationId: [ai.generate*, ai.stream*]}}
    - {role: step}
  fields:
    provider: [gen_ai.system, ai.model.provider]
    answered_model: [ai.response.model]
    requested_model: [ai.model.id]
    ids: [ai.response.id]
    input: [gen_ai.usage.input_tokens, ai.usage.inputTokens, ai.usage.promptTokens, ai.usage.tokens]
    output: [gen_ai.usage.output_tokens, ai.usage.outputTokens, ai.usage.completionTokens]
    total: [ai.usage.totalTokens]
    cache_read:
      - ai.usage.inputTokenDetails.cacheReadTokens
      - ai.usage.cachedInputTokens
      - ai.response.providerMetadata#openai.cachedPromptTokens
      - ai.response.providerMetadata#google.usageMetadata.cachedContentTokenCount
    cache_write: [ai.usage.inputTokenDetails.cacheWriteTokens]
    reasoning:
      - ai.usage.outputTokenDetails.reasoningTokens
      - ai.usage.reasoningTokens
      - ai.response.providerMetadata#anthropic.usage.output_tokens_details.thinking_tokens
      - ai.response.providerMetadata#openai.reasoningTokens
    cache_write_1h_tokens: [ai.response.providerMetadata#anthropic.usage.cache_creation.ephemeral_1h_input_tokens]
    web_searches: [ai.response.providerMetadata#anthropic.usage.server_tool_use.web_search_requests]
    tier: [ai.response.providerMetadata#openai.serviceTier]

# With the option `usage`, the details keep their old keys.
- name: ai-sdk-7
  like: gen-ai
  when: {scope: gen_ai}
  roles:
    # A step has only the details of its call, without the counts that they are parts of.
    - {role: other, attributes: {gen_ai.operation.name: agent_step}}
  fields:
    reasoning: [gen_ai.usage.reasoning.output_tokens, ai.usage.outputTokenDetails.reasoningTokens, ai.usage.reasoningTokens]

- name: openllmetry-js-anthropic
  like: gen-ai
  when: {scope: "@traceloop/instrumentation-anthropic"}
  quirks: [input_excludes_cache]

# The application chooses the scope. A poll is a call only when it brings usage.
- name: pi-ai
  when: {name: [pi.ai.request, pi.ai.poll], has: [model]}
  roles:
    - {role: failed_call, name: pi.ai.request, attributes: {stop: error}}
    - {role: call, name: pi.ai.request}
    - {role: call, has: [usage.input]}
    - {role: other}
  fields:
    provider: [provider]
    answered_model: [response.model]
    requested_model: [model]
    ids: [response.id]
    input: [usage.input]
    output: [usage.output]
    cache_read: [usage.cache_read]
    cache_write: [usage.cache_write]
    cache_write_1h_tokens: [usage.cache_write_1h]
    reasoning: [usage.reasoning]
    cost: [cost.total]
  quirks: [input_excludes_cache, zero_cost_is_unknown]

# Genkit for JavaScript and for Go. A model is named after its plugin, and each `generate` above it repeats the last answer.
- name: genkit-google-ai
  like: genkit
  when: {attributes: {"genkit:name": googleai/*}}
  fields: {provider: [=gcp.gemini], requested_model: ["genkit:name~googleai/*"]}

- name: genkit-vertex-ai
  like: genkit
  when: {attributes: {"genkit:name": vertexai/*}}
  fields: {provider: [=gcp.vertex_ai], requested_model: ["genkit:name~vertexai/*"]}

- name: genkit
  when: {has: ["genkit:type"]}
  roles:
    - {role: call, attributes: {"genkit:metadata:subtype": [model, embedder]}}
    - {role: tool, attributes: {"genkit:metadata:subtype": tool}}
    - {role: other}
  fields:
    requested_model: ["genkit:name"]
    response: ["genkit:output"]

# One span stands for a whole tool loop, and may have only its last request's usage. The agent's span has the sum.
- name: voltagent
  when: {scope: "@voltagent/core"}
  roles:
    - {role: call, attributes: {span.type: llm}}
    - {role: call, attributes: {span.type: scorer}, has: [usage.prompt_tokens]}
    - {role: tool, attributes: {span.type: tool}}
    - {role: agent, attributes: {span.type: agent}}
    - {role: agent, attributes: {entity.type: agent}, lacks: [span.type]}
    - {role: other}
  fields:
    agent_name: [entity.name]
  quirks: [trusted_total]

# TanStack AI gives the unit of what is not billed in tokens.
- name: tanstack-seconds
  like: gen-ai
  when: {attributes: {tanstack.ai.usage.billed_unit: seconds}}
  fields: {audio_seconds: [tanstack.ai.usage.billed_quantity]}

- name: tanstack-characters
  like: gen-ai
  when: {attributes: {tanstack.ai.usage.billed_unit: characters}}
  fields: {input_characters: [tanstack.ai.usage.billed_quantity]}

# Its log events name the model of the run that they are about.
- name: mastra-logs
  when: {scope: "@mastra/*", signal: event, has: [mastra.log.*]}
  roles: [{role: other}]
