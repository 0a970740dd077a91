# Beyond loopback. See docs/operations.md.
listen: {grpc: "0.0.0.0:4317", http: "0.0.0.0:4318", web: "0.0.0.0:9464"}
data_dir: /var/lib/spantally

# tls: {cert_file: server.pem, key_file: server.key, client_ca_file: clients.pem}

auth:
  tokens:
    - {env: SEND_TOKEN, rights: [send]}
    - {env: SCRAPE_TOKEN, rights: [scrape]}
    - {env: READ_TOKEN, rights: [read]}
    - {env: ACME_TOKEN, rights: [send, read], tenant: acme} # bills and sees only acme

ledger:
  retention: 400d # older calls are reduced to hourly totals
  # postgres: {url_env: SPANTALLY_POSTGRES_URL}
