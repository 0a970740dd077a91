# Tesserix ADK, Agenta and Parapet. `adk.` keys are Tesserix's, and have nothing to do with Google's ADK.

# The kit guesses a failed attempt's input from the length of its prompt.
- name: tesserix-failed-attempt
  like: tesserix
  when: {scope: tesserix_adk.*, attributes: {adk.event: attempt_failed}}
  roles: [{role: failed_call, attributes: {langfuse.observation.type: generation}}]
  fields: {guessed: [=true]}

- name: tesserix
  like: gen-ai-keys
  when: {scope: tesserix_adk.*, has: [langfuse.observation.type]}
  roles:
    - {role: call, attributes: {langfuse.observation.type: generation}}
    - {role: agent, attributes: {langfuse.observation.type: agent}}
    - {role: tool, attributes: {langfuse.observation.type: tool}}
    - {role: other}
  fields:
    provider: [adk.provider]
    requested_model: [gen_ai.request.model, adk.model]

- name: tesserix-spend-estimated
  like: tesserix-spend
  when: {attributes: {adk.estimated: true}}
  quirks: [zero_cost_is_unknown]

- name: tesserix-spend-uncounted
  like: tesserix-spend
  when: {attributes: {adk.cost.confidence: estimated}}
  quirks: [zero_cost_is_unknown]

# `record_spend`, `record_tree` and the attribute convention, through the application's own tracer.
- name: tesserix-spend
  when: {has: [adk.*]}
  roles:
    - {role: tool, attributes: {adk.step: tool_call}}
    - {role: tool, name: adk.tool_call}
    - {role: failed_call, attributes: {adk.step: model_call, adk.outcome: failed}}
    - {role: failed_call, name: adk.model_call, attributes: {adk.outcome: failed}}
    - {role: call, attributes: {adk.step: model_call}}
    - {role: call, name: adk.model_call}
    - {role: agent, name: adk.participant}
    # Totals count only if no call accounts for them.
    - {role: step, has: [adk.input_tokens], lacks: [gen_ai.usage.input_tokens]}
  fields:
    provider: [adk.provider]
    requested_model: [adk.model]
    input: [adk.input_tokens]
    output: [adk.output_tokens]
    cache_read: [adk.cached_tokens]
    cost: [adk.cost]
    currency: [adk.currency]
    guessed: [adk.estimated, adk.cost.confidence]

# Input leaves out the cache unless a marker says otherwise. Where there is a total, it shows that.
- name: agenta-runner-without-total
  like: agenta-runner
  when: {scope: [agenta-pi-otel, agenta-sandbox-agent-otel], lacks: [gen_ai.usage.total_tokens]}
  quirks: [input_excludes_cache]

- name: agenta-runner
  like: gen-ai
  when: {scope: [agenta-pi-otel, agenta-sandbox-agent-otel]}
  quirks: [zero_cost_is_unknown]

- name: agenta-sdk
  like: gen-ai-keys
  when: {has: [ag.type.node]}
  roles:
    - {role: agent, attributes: {ag.flags.aggregate_usage: true}}
    - {role: call, attributes: {ag.type.node: [chat, completion, embedding, llm]}}
    - {role: agent, attributes: {ag.type.node: agent}}
    - {role: tool, attributes: {ag.type.node: tool}}
    - {role: step}
  fields:
    requested_model: [ag.meta.configuration.model]
    input: [ag.metrics.unit.tokens.prompt]
    output: [ag.metrics.unit.tokens.completion]
    total: [ag.metrics.unit.tokens.total]
    cache_read: [ag.metrics.unit.tokens.cache_read]
    cost: [ag.metrics.unit.costs.total]
  quirks: [zero_cost_is_unknown, exception_means_failed]

- name: agenta-aggregate
  like: gen-ai-keys
  when: {attributes: {ag.flags.aggregate_usage: true}}
  roles: [{role: agent}]
  quirks: [zero_cost_is_unknown]

- name: parapet-google-adk
  like: parapet
  when: {scope: parapetai_agent.adk}
  quirks: [total_hides_reasoning]

# Its cumulative costs come from a short price list without cache rates, so they are not read.
- name: parapet
  like: openinference-requested
  when: {scope: parapetai_agent*}
  roles:
    # Refused before the request was made. After it, the call was made and billed.
    - {role: other, name: parapetai.model_call, attributes: {stage: pre, decision: deny}}
    - {role: other, name: parapetai.model_call, attributes: {stage: pre}, failed: true, lacks: [decision]}
  fields:
    provider: [llm.provider, provider]
    requested_model: [llm.model_name, model]
  labels:
    agent: [gen_ai.agent.name, 'principal~Agent::"*"']
