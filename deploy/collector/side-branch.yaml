# spantally as a side branch. The `traces` pipeline stands for the one that you have, and is not changed.
# The branches share its receiver, so they see every span before any sampler does. spantally needs no `forward`.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:GRPC_ADDRESS:-127.0.0.1:14317}"}
      http: {endpoint: "${env:HTTP_ADDRESS:-127.0.0.1:14318}"}

processors:
  batch: {}
  batch/spantally: {send_batch_size: 1024, send_batch_max_size: 2048}

extensions:
  file_storage: {directory: "${env:QUEUE_DIR:-/var/lib/otelcol}", create_directory: true}

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
  otlp_http/spantally:
    endpoint: ${env:SPANTALLY_ENDPOINT:-http://127.0.0.1:4318}
    # It does not block when full, so that a stopped spantally never holds up your own pipeline.
    sending_queue: {storage: file_storage, queue_size: 10000}
    retry_on_failure: {initial_interval: 1s, max_elapsed_time: 0}

service:
  extensions: [file_storage]
  telemetry: {metrics: {level: none}}
  pipelines:
    traces: {receivers: [otlp], processors: [batch], exporters: [otlp_http/backend]}
    traces/spantally: {receivers: [otlp], processors: [batch/spantally], exporters: [otlp_http/spantally]}
    logs/spantally: {receivers: [otlp], processors: [batch/spantally], exporters: [otlp_http/spantally]}
