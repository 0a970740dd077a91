# Spreads telemetry over several instances. It keeps each trace on one, so that the counters and the forwarded spans are right
# as well as the ledger. See docs/fleet.md.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:GRPC_ADDRESS:-127.0.0.1:14317}"}
      http: {endpoint: "${env:HTTP_ADDRESS:-127.0.0.1:14318}"}

processors:
  # Coding agents send log events with no trace. One that is made from their session keeps each session on one instance.
  transform/session:
    error_mode: ignore
    log_statements:
      - set(log.cache["session"], log.attributes["session.id"])
      - set(log.cache["session"], log.attributes["conversation.id"]) where log.cache["session"] == nil
      - set(log.trace_id.string, MD5(log.cache["session"]))
        where log.trace_id.string == "" and log.cache["session"] != nil
      - set(log.trace_id.string, MD5(log.cache["session"]))
        where log.trace_id.string == "00000000000000000000000000000000" and log.cache["session"] != nil

exporters:
  load_balancing:
    routing_key: traceID
    resolver:
      # A fixed list makes data for a stopped instance wait for it. In Kubernetes, list the StatefulSet's pods.
      static:
        hostnames:
          - ${env:SPANTALLY_0:-spantally-0.spantally:4317}
          - ${env:SPANTALLY_1:-spantally-1.spantally:4317}
          - ${env:SPANTALLY_2:-spantally-2.spantally:4317}
    protocol:
      otlp:
        tls: {insecure: true}
        timeout: 30s
        sending_queue: {queue_size: 20000, block_on_overflow: true}
        retry_on_failure: {initial_interval: 1s, max_interval: 5s, max_elapsed_time: 0}

service:
  telemetry: {metrics: {level: none}}
  pipelines:
    traces: {receivers: [otlp], exporters: [load_balancing]}
    logs: {receivers: [otlp], processors: [transform/session], exporters: [load_balancing]}
