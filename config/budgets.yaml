# See docs/budgets.md.
budgets:
  timezone: Europe/Paris
  webhook_url_env: SLACK_WEBHOOK_URL
  track: [user] # keeps its totals ready for the API, although no limit names it
  limits:
    - {name: runaway, per: run, cost: 5, thresholds: [1]}
    - {name: long_chat, per: session, tokens: 20000000}
    - {name: daily, per: tenant, period: day, cost: 50}
    - {name: acme_contract, per: tenant, values: [acme], period: month, cost: 4000, thresholds: [0.5, 0.9, 1]}
