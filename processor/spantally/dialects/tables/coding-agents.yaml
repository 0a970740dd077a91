# Coding agents. Each ends in a role of `other`, since their other records repeat counts that are not calls.

- name: claude-code-first-party
  like: claude-code
  when: {scope: com.anthropic.claude_code*, attributes: {anthropic.provider: firstParty}}
  fields: {provider: [=anthropic]}

# A span may have both an inclusive gen_ai.usage.input_tokens and the events' input_tokens, which leaves out the cache.
- name: claude-code
  like: gen-ai-keys
  when: {scope: com.anthropic.claude_code*}
  roles:
    - {role: call, signal: event, name: [api_request, claude_code.api_request]}
    - {role: failed_call, signal: event, name: [api_error, claude_code.api_error]}
    - {role: failed_call, signal: span, name: claude_code.llm_request, attributes: {success: false}}
    - {role: call, signal: span, name: claude_code.llm_request}
    - {role: tool, signal: span, name: claude_code.tool}
    - {role: agent, signal: span, name: claude_code.interaction}
    - {role: other}
  fields:
    provider: [gen_ai.provider.name, anthropic.provider]
    requested_model: [gen_ai.request.model, model]
    speed: [speed]
    ids: [request_id]
    uncached_input: [input_tokens]
    output: [gen_ai.usage.output_tokens, output_tokens]
    cache_read: [gen_ai.usage.cache_read.input_tokens, cache_read_tokens]
    cache_write: [gen_ai.usage.cache_write.input_tokens, cache_creation_tokens]
    cache_write_1h_tokens: [cache_creation_1h_tokens]
    cost: [cost_usd]
    cost_micros: [cost_usd_micros]
    context_window: [context_window_size]
  labels:
    account: [organization.id]
  quirks: [zero_cost_is_unknown]

- name: codex-events
  when: {signal: event, name: codex.*}
  roles:
    - {role: call, name: [codex.sse_event, codex.websocket_event], attributes: {event.kind: response.completed}, has: [input_token_count]}
    # One HTTP attempt. When it succeeds, the event above is the call.
    - {role: failed_call, name: codex.api_request, attributes: {error.message: "*"}}
    - {role: failed_call, name: codex.api_request, attributes: {http.response.status_code: [4*, 5*]}}
    - {role: other}
  fields:
    requested_model: [model]
    input: [input_token_count]
    output: [output_token_count]
    cache_read: [cached_token_count]
    cache_write: [cache_write_token_count]
    reasoning: [reasoning_token_count]
    total: [tool_token_count]
    sequence: [attempt]
  labels:
    account: [user.account_id]

# The scope is the service's name. The model is on an ancestor.
- name: codex-spans
  like: gen-ai-keys
  when: {signal: span, name: handle_responses, has: [gen_ai.usage.input_tokens]}
  roles: [{role: call}]
  fields:
    reasoning: [codex.usage.reasoning_output_tokens]
    total: [codex.usage.total_tokens]

- name: codex-turn
  when: {signal: span, name: [session_task.turn, run_sampling_request, try_run_sampling_request], has: [model]}
  roles: [{role: step}]
  fields:
    requested_model: [model]
    input: [codex.turn.token_usage.input_tokens]
    output: [codex.turn.token_usage.output_tokens]
    cache_read: [codex.turn.token_usage.cached_input_tokens]
    cache_write: [codex.turn.token_usage.cache_write_input_tokens]
    reasoning: [codex.turn.token_usage.reasoning_output_tokens]
  labels:
    model: [model]

# Each call is a trace of its own, so events are grouped by session.
- name: gemini-cli
  like: gen-ai-keys
  when: {scope: gemini-cli}
  roles:
    - {role: call, signal: event, name: gemini_cli.api_response}
    - {role: failed_call, signal: event, name: gemini_cli.api_error}
    # This event also fires for the request and for an error.
    - {role: call, signal: event, name: gen_ai.client.inference.operation.details, attributes: {gen_ai.usage.input_tokens: "*"}}
    - {role: call, signal: span, attributes: {gen_ai.operation.name: llm_call}}
    - {role: tool, signal: span, attributes: {gen_ai.operation.name: tool_call}}
    - {role: agent, signal: span, attributes: {gen_ai.operation.name: agent_call}}
    - {role: other}
  fields:
    provider: [gen_ai.provider.name, =gcp.gen_ai]
    requested_model: [gen_ai.request.model, model]
    input: [input_token_count]
    output: [output_token_count]
    cache_read: [cached_content_token_count]
    reasoning: [thoughts_token_count]
    total: [total_token_count]
    run: [session.id]
  quirks: [output_excludes_reasoning]

# The Agent Client Protocol has no telemetry of its own. These read its messages' fields, when a harness copies them to a record.
- name: acp-usage-update
  when: {name: "*usage_update", has: [used]}
  roles: [{role: step}]
  fields:
    requested_model: [gen_ai.request.model, model]
    context_used: [used]
    context_window: [size]
    cost: [cost.amount, cost#amount]
    currency: [cost.currency, cost#currency]
    run: [sessionId]
  labels:
    session: [sessionId]
  quirks: [running_totals]

- name: acp-turn
  when:
    has: [usage.inputTokens, usage.totalTokens]
    # The AI SDK's, Genkit's and Bedrock's usage objects have those two as well.
    lacks: [usage.cachedInputTokens, usage.inputTokenDetails.*, usage.cachedContentTokens, usage.thoughtsTokens, usage.cache*InputTokens]
  roles: [{role: agent}]
  fields:
    provider: [gen_ai.provider.name]
    requested_model: [gen_ai.request.model, model]
    input: [usage.inputTokens]
    output: [usage.outputTokens]
    cache_read: [usage.cachedReadTokens]
    cache_write: [usage.cachedWriteTokens]
    reasoning: [usage.thoughtTokens]
    total: [usage.totalTokens]
    run: [sessionId]
  labels:
    session: [sessionId]
  quirks: [input_excludes_cache]
