# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 5m

tests:
  - name: a spike, and steady spend beside it
    interval: 5m
    input_series:
      - {series: 'spantally_cost_total{tenant="acme", currency="USD"}', values: 0+1x288 298+10x24}
      - {series: 'spantally_cost_total{tenant="globex", currency="USD"}', values: 0+10x313}
    alert_rule_test:
      - {alertname: SpendSpike, eval_time: 23h}
      - alertname: SpendSpike
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme, currency: USD}
            exp_annotations: {summary: acme is spending over three times its usual hourly amount.}

  - name: budgets
    interval: 5m
    input_series:
      - {series: 'spantally_budget_limit{budget="daily", unit="USD"}', values: 50x12}
      - {series: 'spantally_budget_spent{budget="daily", unit="USD", value="acme"}', values: 0+5x12}
      - {series: 'spantally_budget_exceeded_total{budget="daily"}', values: 0x9 1x3}
    alert_rule_test:
      - {alertname: BudgetNearlySpent, eval_time: 40m}
      - {alertname: BudgetExceeded, eval_time: 45m}
      - alertname: BudgetNearlySpent
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, budget: daily, value: acme}
            exp_annotations: {summary: acme has used at least 90% of the budget daily.}
      - alertname: BudgetExceeded
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: critical, budget: daily}
            exp_annotations: {summary: The budget daily was exceeded.}

  - name: a cache that stops hitting, and one that never did
    interval: 5m
    input_series:
      - {series: 'spantally_input_tokens_total{agent="planner", model="gpt-5"}', values: 0+100000x313}
      - {series: 'spantally_cache_read_tokens_total{agent="planner", model="gpt-5"}', values: 0+80000x288 23040000x24}
      - {series: 'spantally_input_tokens_total{agent="writer", model="gpt-5"}', values: 0+100000x313}
      - {series: 'spantally_cache_read_tokens_total{agent="writer", model="gpt-5"}', values: 0x313}
    alert_rule_test:
      - {alertname: CacheHitRatioCollapsed, eval_time: 23h}
      - alertname: CacheHitRatioCollapsed
        eval_time: 25h30m
        exp_alerts:
          - exp_labels: {severity: warning, agent: planner, model: gpt-5}
            exp_annotations: {summary: The cache hit ratio of planner on gpt-5 is under half its usual level.}

  - name: rising shares of unknown and unpriced calls, and a steady share of other
    interval: 5m
    input_series:
      - {series: 'spantally_calls_total{tenant="acme", provenance="catalog"}', values: 0+10x313}
      - {series: 'spantally_calls_total{tenant="other", provenance="catalog"}', values: 0+10x313}
      - {series: 'spantally_calls_total{tenant="unknown", provenance="unpriced"}', values: _x288 0+10x25}
    alert_rule_test:
      - {alertname: UnattributedShareRising, eval_time: 23h}
      - alertname: UnattributedShareRising
        eval_time: 24h55m
        exp_alerts:
          - exp_labels: {severity: warning, kind: unknown}
            exp_annotations: {summary: The share of unknown calls has risen by ten points. Run spantally status.}
          - exp_labels: {severity: warning, kind: unpriced}
            exp_annotations: {summary: The share of unpriced calls has risen by ten points. Run spantally status.}

  - name: a busy sender goes silent, and spantally goes down
    interval: 5m
    input_series:
      - {series: 'spantally_calls_total{tenant="acme"}', values: 0+10x72 720x24}
      - {series: 'spantally_calls_total{tenant="idle"}', values: 3x97}
      - {series: 'up{job="spantally"}', values: 1x90 0x7}
    alert_rule_test:
      - {alertname: SenderSilent, eval_time: 6h}
      - {alertname: SpantallyDown, eval_time: 6h}
      - alertname: SenderSilent
        eval_time: 7h15m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: "acme was busy, and has sent no calls for an hour."}
      - alertname: SpantallyDown
        eval_time: 8h
        exp_alerts:
          - exp_labels: {severity: critical, job: spantally}
            exp_annotations: {summary: spantally cannot be scraped. Exporters drop spans after their retries run out.}
