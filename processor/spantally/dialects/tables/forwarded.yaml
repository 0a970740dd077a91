# Spans that another spantally forwarded. One span of each call has its inclusive counts, and the rest have had theirs moved.

- name: spantally-owner
  like: gen-ai-keys
  when: {signal: span, has: [spantally.provenance]}
  roles:
    - {role: failed_call, attributes: {spantally.outcome: error}}
    - {role: call}
  fields:
    provider: [spantally.provider]
    answered_model: [spantally.model]
    cost: [spantally.cost]
    currency: [spantally.currency]
    cost_source: [spantally.provenance]
    input_includes_cache: [=true]
    total: []
    extra_input: []
    extra_output: []

- name: spantally-repeat
  when: {has: [spantally.repeated.*]}
  roles:
    - {role: agent, attributes: {gen_ai.operation.name: [invoke_agent, invoke_workflow]}}
    - {role: agent, attributes: {openinference.span.kind: AGENT}}
    - {role: other}
