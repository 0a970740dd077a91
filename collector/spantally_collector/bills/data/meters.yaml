# What the names on a cloud's bill mean. docs/bills.md explains the keys, and the config's `bills` section adds to each.

# The first that matches a row's category, service or product counts. Under any other service, only rows that clearly bill a
# model's tokens are about models.
services:
  - {names: ["*agentcore*"], models: none}
  - {names: ["*claude platform*"], provider: aws-claude-platform}
  - {names: ["*bedrock edition*"], provider: aws, tokens_per_unit: 1000000}
  - {names: ["*bedrock*"], provider: aws}
  - {names: ["azure openai*", "foundry models*", "azure * models"], provider: azure, inexact_names: true}
  - {names: ["cognitive services", "azure ai services"], provider: azure, models: some, inexact_names: true}
  - {names: ["gemini api", "generative language api"], provider: google, inexact_names: true}
  - {names: ["vertex ai*"], provider: google-vertex, models: some, inexact_names: true}
  - {names: ["*openai*", "*anthropic*", "*openrouter*", "claude*", "generative ai"], meters: ["*claude*consumption*"]}
  - {issuers: [openai, anthropic, openrouter, mistral, cohere, groq, x-ai, deepseek, together, fireworks, perplexity, cerebras]}
  - {names: ["ai and machine learning", "other (ai and machine learning)"], models: some}

# Names on invoices. The price list knows most others.
providers:
  "amazon web services*": aws
  "aws *": aws
  "microsoft*": azure
  "google cloud*": google-vertex
  "google *": google-vertex
  "openai *": openai
  "openai,*": openai
  "anthropic *": anthropic
  "anthropic,*": anthropic
  "openrouter*": openrouter

abbreviations: {mn: mini, img: image, aud: audio, rt: realtime, rtime: realtime, txt: text, prvw: preview}

words:
  # A model's name starts at one of these, and ends before the next word that has a meaning below.
  families: [claude*, gpt*, chatgpt, o1, o3, o4, codex, dall, whisper, sora, tts, text embedding*, embedding*, computer use,
             gemini*, gemma*, imagen*, veo, llama*, nova*, titan*, mistral*, mixtral*, ministral*, magistral*, codestral*,
             devstral*, pixtral*, voxtral*, command, deepseek*, r1, grok*, qwen*, kimi*, glm*, minimax*, phi, jamba*, palmyra*,
             nemotron*]
  input: [input*, inp, inpt, in, prompt]
  uncached: [uncached, no cache, non cached, cache miss, fresh]
  output: [output*, outp, outpt, opt, out, completion, response]
  cache: [cach*, cchd, ccchd, cd]
  write: ["*write*", wr, creation]
  tokens: ["*token*"]
  # Units, and words in a name that does not say tokens. Vertex AI billed its first Gemini models by the character.
  not_tokens: [char, chars, character*, second*, minute*, hour*, images, page*, "gemini 1.* * * input predictions",
               "gemini 1.* * * output predictions"]
  modalities: [text, image, audio, video, speech]
  qualifiers: [global, glbl, gl, regional, regnl, rgnl, rg, dz, dzone, dzn, data zone, cross region, geo, batch, flex, priority,
               pp, std, standard, latency, custom, mantle, short*, long*, ga, thinking, predictions, online, generate, content,
               count, for, per, million, 1m, 1k, new, native, amazon, units, api, models, non thinking, platform, consumption]
  # Usage that is no model's tokens, and that telemetry mostly cannot show.
  extras: [web search*, file search*, search quer*, grounding, guardrail*, storage, code interpreter, code execution, session*,
           training, tuning, customization, vector store*, container*, knowledge base*, flow*, data automation, tool call*,
           data transfer]
  # Fixed costs: those that only models have, and those that any service may.
  capacity: [provisioned managed, "*provisioned throughput*", ptu, ptus]
  fixed: [provisioned, reserved, reservation, scale tier, hosting, seat*, subscription*]
  tax: [tax, taxes, vat, gst]
  credit: [credit*, refund*, "*discount", discounts, adjustment*, rounding*, promotion*, negation, free tier]
  # These two are looked for only in a row's type of charge.
  usage: ["*usage", regular]
  purchase: [purchase, "*fee", unused*, fixed]
