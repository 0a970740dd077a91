listen: {grpc: "0.0.0.0:4317", http: "0.0.0.0:4318", web: "0.0.0.0:9464"}
data_dir: /var/lib/spantally/data
auth:
  tokens:
    - {env: SPANTALLY_READ_TOKEN, rights: [read]}
metrics:
  allow:
    tenant: [acme, globex]
    agent: [planner, researcher]
