groups:
  - name: spantally-recording
    rules:
      - record: tenant:spantally_cost:increase1h
        expr: sum by (tenant, currency) (increase(spantally_cost_total[1h]))
      - record: agent_model:spantally_cost:increase1h
        expr: sum by (agent, model, currency) (increase(spantally_cost_total[1h]))
      - record: tenant:spantally_calls:increase1h
        expr: sum by (tenant) (increase(spantally_calls_total[1h]))
      - record: agent_model:spantally_input_tokens:increase1h
        expr: sum by (agent, model) (increase(spantally_input_tokens_total[1h]))
      - record: agent_model:spantally_cache_read_tokens:increase1h
        expr: sum by (agent, model) (increase(spantally_cache_read_tokens_total[1h]))
      # Unlike the report's hit ratio, this divides by all input, whether or not its calls report their cache.
      - record: agent_model:spantally_cache_hit:ratio1h
        expr: agent_model:spantally_cache_read_tokens:increase1h / (agent_model:spantally_input_tokens:increase1h > 0)
      - record: kind:spantally_unattributed_calls:ratio1h
        expr: |
          (
            label_replace(sum(increase(spantally_calls_total{provenance="unpriced"}[1h])), "kind", "unpriced", "", "")
            or label_replace(sum(increase(spantally_calls_total{tenant="unknown"}[1h])), "kind", "unknown", "", "")
            or label_replace(sum(increase(spantally_calls_total{tenant="other"}[1h])), "kind", "other", "", "")
          ) / on () group_left sum(increase(spantally_calls_total[1h]))

  - name: spantally-alerts
    rules:
      - alert: SpendSpike
        expr: |
          tenant:spantally_cost:increase1h > 3 * avg_over_time(tenant:spantally_cost:increase1h[1d] offset 1h)
          and tenant:spantally_cost:increase1h > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} is spending over three times its usual hourly amount."
      - alert: BudgetNearlySpent
        expr: |
          max by (budget, value) (spantally_budget_spent)
          / on (budget) group_left max by (budget) (spantally_budget_limit) >= 0.9
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.value }} has used at least 90% of the budget {{ $labels.budget }}."
      - alert: BudgetExceeded
        expr: sum by (budget) (increase(spantally_budget_exceeded_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The budget {{ $labels.budget }} was exceeded."
      - alert: CacheHitRatioCollapsed
        expr: |
          agent_model:spantally_cache_hit:ratio1h < 0.5 * (avg_over_time(agent_model:spantally_cache_hit:ratio1h[1d] offset 1h) > 0.2)
          and agent_model:spantally_input_tokens:increase1h > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cache hit ratio of {{ $labels.agent }} on {{ $labels.model }} is under half its usual level."
      - alert: UnattributedShareRising
        expr: |
          kind:spantally_unattributed_calls:ratio1h > 0.1
          unless kind:spantally_unattributed_calls:ratio1h < 0.1 + avg_over_time(kind:spantally_unattributed_calls:ratio1h[1d] offset 1h)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The share of {{ $labels.kind }} calls has risen by ten points. Run spantally status."
      - alert: SenderSilent
        expr: |
          tenant:spantally_calls:increase1h == 0
          and min_over_time(tenant:spantally_calls:increase1h[3h] offset 90m) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} was busy, and has sent no calls for an hour."
      - alert: SpantallyDown
        expr: up{job="spantally"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "spantally cannot be scraped. Exporters drop spans after their retries run out."
