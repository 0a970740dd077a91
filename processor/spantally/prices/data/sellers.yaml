# Who sends the bill for a call, and how telemetry shows it. genai-prices knows further providers by name and host; a row
# here is for one that it lacks, or takes for another. sellers.py explains the keys. The first row that matches wins.
# A name or spelling is also read as a routing prefix, so it must not be one that starts other hosts' ids, as `nvidia/` does.

# Programs that serve models on the user's own hardware.
- {name: ollama, kind: self-hosted, spellings: [ollama, ollama_chat]}
- {name: vllm, kind: self-hosted, spellings: [vllm, hosted_vllm]}
- {name: sglang, kind: self-hosted}
- {name: lmstudio, kind: self-hosted, spellings: [lm_studio, lm-studio]}
- {name: llama.cpp, kind: self-hosted, spellings: [llamacpp, llama_cpp, llama-cpp, llama-server]}
- {name: llamafile, kind: self-hosted}
- {name: localai, kind: self-hosted}
- {name: tgi, kind: self-hosted, spellings: [text-generation-inference, text_generation_inference]}
- {name: triton, kind: self-hosted, spellings: [tensorrt-llm, tensorrt_llm, trtllm]}
- {name: xinference, kind: self-hosted}
- {name: docker-model-runner, kind: self-hosted, spellings: [docker_model_runner], hosts: [model-runner.docker.internal]}
- {name: sagemaker, kind: self-hosted, spellings: ["*sagemaker*"], hosts: ["*sagemaker*.amazonaws.com"]}
- {name: self-hosted, kind: self-hosted, hosts: ["*.endpoints.huggingface.cloud", "*.proxy.runpod.net", api.runpod.ai]}

# Gateways that resell other vendors' models. LiteLLM, Portkey and other proxies that use your own keys send no such bill.
- name: openrouter
  kind: gateway
  spellings: ["*openrouter*", open_router, open-router]
  hosts: [openrouter.ai, "*.openrouter.ai"]
  models: ["*/*:free", "*/*:nitro", "*/*:floor", "*/*:online", "*/*:exacto"]
- name: vercel
  kind: gateway
  spellings: [vercel_ai_gateway, vercel-ai-gateway]
  hosts: [ai-gateway.vercel.sh]
- name: huggingface
  kind: gateway
  spellings: ["*huggingface*", hugging_face, hugging-face, hf]
  hosts: [router.huggingface.co, api-inference.huggingface.co]
  lists: ["huggingface_*"]
- {name: github-models, kind: gateway, spellings: [github_models], hosts: [models.github.ai, models.inference.ai.azure.com]}
- {name: github-copilot, kind: gateway, spellings: [github, "*copilot*"], hosts: ["*.githubcopilot.com", "copilot-api.*.ghe.com"]}
- {name: opencode, kind: gateway, spellings: [opencode-zen, opencode-go, opencode_go], hosts: [opencode.ai]}
- {name: requesty, kind: gateway, hosts: ["*.requesty.ai"]}
- {name: poe, kind: gateway, hosts: [api.poe.com]}

# Clouds. These come before the makers, whose names are part of such spellings as `vertex.anthropic.messages`.
- name: databricks
  spellings: ["*databricks*"]
  hosts: ["*.databricks.com", "*.azuredatabricks.net"]
  models: ["databricks-*", "system.ai.*"]
- name: google-vertex
  spellings: ["*vertex*"]
  hosts: ["aiplatform.{residency}.rep.googleapis.com", "{residency}-aiplatform*.googleapis.com", "aiplatform*.googleapis.com"]
  models: ["*projects/*/locations/{residency}/*", "publishers/*", "*-maas", "claude-*@*"]
  lists: [google]
  same_tiers: {flex: batch}
  # From 2026-12-01 the Gemini API bills these as other models. genai-prices 0.4.2 says that Vertex AI does not.
  prices_as_of: {gemini-2.5-pro: 2026-11-30, gemini-2.5-flash: 2026-11-30}
- name: aws-claude-platform
  spellings: [anthropic_aws, anthropic-aws, anthropicaws]
  hosts: ["aws-external-anthropic.*.api.aws"]
  lists: [anthropic]
- name: aws
  spellings: ["*bedrock*"]
  hosts: ["*bedrock*.amazonaws.com", "bedrock*.api.aws"]
  models: ["arn:aws*:bedrock:*"]
- name: azure
  spellings: ["*azure*", "az.ai*", foundry, "microsoft*foundry", "anthropic*foundry"]
  hosts: ["*.openai.azure.com", "*.openai.azure.us", "*.ai.azure.com", "*.cognitiveservices.azure.com", "*.api.cognitive.microsoft.com"]
- name: cloudflare
  spellings: ["workers-ai*", "workers_ai*", "workersai*"]
  hosts: [api.cloudflare.com]
  models: ["*@cf/*", "*@hf/*"]
- {name: snowflake, spellings: ["snowflake*"], hosts: ["*.snowflakecomputing.com"]}
- {name: watsonx, spellings: ["*watsonx*"], hosts: ["*.ml.cloud.ibm.com"]}
- {name: oci, spellings: ["oci_*", "oci-*", oracle], hosts: ["inference.generativeai.*.oraclecloud.com"]}
- {name: dashscope, hosts: ["dashscope*.aliyuncs.com"]}
- {name: digitalocean, spellings: [gradient_ai], hosts: [inference.do-ai.run]}
- {name: scaleway, hosts: [api.scaleway.ai]}
- {name: volcengine, hosts: ["ark.*.volces.com"]}

# Hosts of open models, and of speech.
- {name: fireworks, spellings: [fireworks_ai, fireworks-ai], hosts: ["{residency}.api.fireworks.ai"], models: ["accounts/fireworks/*"]}
- {name: together, spellings: [togetherai], hosts: [api.together.ai]}
- {name: groq, min_seconds: 10}
- {name: deepinfra, hosts: [api.deepinfra.com]}
- {name: sambanova, hosts: [api.sambanova.ai]}
- {name: nebius, hosts: ["api.*.nebius.ai", "api.*.nebius.com"]}
- {name: nvidia-nim, spellings: [nvidia_nim], hosts: ["*.api.nvidia.com"]}
- {name: hyperbolic, hosts: [api.hyperbolic.xyz, api.hyperbolic.ai]}
- {name: replicate, hosts: [api.replicate.com]}
- {name: deepgram, hosts: [api.deepgram.com]}
- {name: assemblyai, hosts: ["*.assemblyai.com"]}
- {name: cartesia, hosts: [api.cartesia.ai]}

# Makers. `client` marks those whose names also stand for their client libraries, which talk to anyone.
- name: openai
  kind: client
  hosts: ["{residency}.api.openai.com"]
  plans: [chatgpt.com, chatgpt, openai-codex]
  same_tiers: {priority: fast}
- {name: anthropic, kind: client}
- name: google
  kind: client
  spellings: [gcp, gcp.gen_ai, googleai]
  hosts: [generativelanguage.googleapis.com]
  plans: [cloudcode-pa.googleapis.com]
  same_tiers: {flex: batch}
- {name: x-ai, spellings: [x_ai, xai], hosts: ["{residency}.api.x.ai"]}
- {name: mistral, hosts: ["*.mistral.ai"]}
- {name: zai, spellings: [z.ai]}
