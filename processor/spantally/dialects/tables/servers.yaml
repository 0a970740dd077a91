# Gateways and inference servers, which describe the calls that they serve.

# OpenRouter's Broadcast. It names the model's maker as the provider, and marks the phases of a request as `chat` too.
- name: openrouter-broadcast
  like: gen-ai
  when: {scope: openrouter}
  roles:
    - {role: other, attributes: {span.type: span}}
  fields:
    provider: [=openrouter]
    cost_source: [=gateway]

- name: inference-server
  like: gen-ai
  template: true
  fields:
    ids: [gen_ai.response.id, gen_ai.request.id]

- name: sglang
  like: inference-server
  when: {scope: sglang*}
  fields: {provider: [=sglang]}

- name: tensorrt-llm
  like: inference-server
  when: {scope: [trt.llm*, tensorrt_llm*]}
  fields: {provider: [=tensorrt-llm]}

- name: vllm
  like: inference-server
  when: {scope: [vllm, vllm.*]}
  fields: {provider: [=vllm]}

# Other servers have taken over vLLM's span.
- name: vllm-keys
  like: vllm
  when: {name: llm_request, has: [gen_ai.latency.e2e]}
