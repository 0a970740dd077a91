# Pass corrected traces on to a backend. See docs/forwarding.md.
forward:
  endpoint: https://traces.example.org
  protocol: http/protobuf
  headers_env: {Authorization: BACKEND_AUTHORIZATION} # the variable that holds the header's value
  keep_share: 0.25 # of traces; all are still counted
  outbox_bytes: 2GiB

redaction:
  patterns: ['ORDER-\d{6}'] # masked beside the built-in kinds
  drop_content: true

# For users who do not scrape.
push_metrics: {endpoint: "https://metrics.example.org/otlp", interval: 60s}
