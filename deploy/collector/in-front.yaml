# spantally in front of a Collector: senders -> spantally -> this Collector -> your backend.
# In spantally: forward: {endpoint: "http://127.0.0.1:14317", protocol: grpc}
# All has been counted by now, so these pipelines may sample and filter freely.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:GRPC_ADDRESS:-127.0.0.1:14317}"}
      http: {endpoint: "${env:HTTP_ADDRESS:-127.0.0.1:14318}"}

processors:
  batch: {}

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}

service:
  telemetry: {metrics: {level: none}}
  pipelines:
    traces: {receivers: [otlp], processors: [batch], exporters: [otlp_http/backend]}
    logs: {receivers: [otlp], processors: [batch], exporters: [otlp_http/backend]}
    metrics: {receivers: [otlp], processors: [batch], exporters: [otlp_http/backend]}
