# spantally behind a Collector: senders -> this Collector -> spantally -> your backend (its `forward.endpoint`).
# Put no sampler in these pipelines. To send less to the backend, set `forward.keep_share` in spantally.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:GRPC_ADDRESS:-127.0.0.1:14317}"}
      http: {endpoint: "${env:HTTP_ADDRESS:-127.0.0.1:14318}"}

processors:
  batch: {send_batch_size: 1024, send_batch_max_size: 2048}

extensions:
  file_storage: {directory: "${env:QUEUE_DIR:-/var/lib/otelcol}", create_directory: true}

exporters:
  otlp_http/spantally:
    endpoint: ${env:SPANTALLY_ENDPOINT:-http://127.0.0.1:4318}
    # A span that is dropped here is never counted, so the queue is on disk and retries do not give up.
    sending_queue: {storage: file_storage, block_on_overflow: true}
    retry_on_failure: {initial_interval: 1s, max_elapsed_time: 0}

service:
  extensions: [file_storage]
  telemetry: {metrics: {level: none}}
  pipelines:
    traces: {receivers: [otlp], processors: [batch], exporters: [otlp_http/spantally]}
    logs: {receivers: [otlp], processors: [batch], exporters: [otlp_http/spantally]}
    metrics: {receivers: [otlp], processors: [batch], exporters: [otlp_http/spantally]}
