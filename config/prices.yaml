# Your own prices. Every key is optional: without any, calls have their list price. See docs/prices.md.
prices:
  # The currency of unpriced calls, and of rates on cards that name none.
  currency: USD

  # Pins the list to a file saved from genai-prices. Without it, `spantally prices update` fetches newer lists.
  # list_file: genai-prices.json

  # Names that the list cannot know. `*` stands for any text. A prefix names the provider.
  aliases:
    prod-chat-*: azure/gpt-4o
    "arn:aws:bedrock:*:application-inference-profile/support": bedrock/us.anthropic.claude-sonnet-4-6

  # When a price changes, add a card with a later `since`. Earlier calls keep the earlier card.
  cards:
    - name: openai-2026
      when: {provider: openai}
      since: 2026-01-01
      discount_percent: 10

    - name: openai-2027
      when: {provider: openai}
      since: 2027-01-01
      discount_percent: 15

    # Negotiated rates for one account. Cache and batch rates that it leaves out keep the list's proportions.
    - name: sonnet-contract
      when: {provider: anthropic, model: "claude-sonnet-4*", account: research}
      since: 2026-07-01
      until: 2027-07-01 # the first day without it
      per_million: {input: 2.40, output: 12}
      per_thousand: {web_searches: 8}

    # A model on your own hardware, at your internal rate.
    - name: gpu-cluster
      when: {provider: vllm, model: llama-3.3-70b}
      currency: EUR
      per_million: {input: 0.20, output: 0.60}

    # Speech is priced by its own units.
    - name: transcription
      when: {provider: deepgram}
      per_minute: {audio: 0.0043}

  # List prices that the list lacks, in US dollars. Discounts apply on top, and the list wins once it has the rate.
  extra_rates:
    - when: {provider: databricks, tier: batch}
      multiplier: 0.5
    - when: {provider: x-ai}
      per_thousand: {web_searches: 5}

  # Spend that no vendor will bill by the token. It keeps its price, and is marked estimated.
  estimated:
    - reason: subscription
      when: {service: claude-code}
    - reason: self-hosted
      when: {server: "*.gpu.internal"}

  # For `spantally report --currency`. From `since` on, one `base` is worth `rate` of `quote`.
  exchange_rates:
    - {since: 2026-12-01, base: EUR, quote: USD, rate: 1.08}
    - {since: 2027-01-01, base: EUR, quote: USD, rate: 1.10}
