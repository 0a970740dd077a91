global:
  scrape_interval: 15s # keep metrics.zero_for above this
  evaluation_interval: 1m

rule_files: [rules.yml]

scrape_configs:
  - job_name: spantally
    static_configs:
      - targets: ["spantally:9464"]
