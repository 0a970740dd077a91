prices:
  cards:
    - {name: openai-december, when: {provider: openai}, since: 2026-12-01, discount_percent: 10}
