# A first config. Every key is optional, and docs/config.md has them all. Check it with `spantally check`.
listen: {grpc: "127.0.0.1:4317", http: "127.0.0.1:4318", web: "127.0.0.1:9464"}
data_dir: spantally-data

# Where your spans name things, if the built-in keys do not find them. `#` looks inside a JSON value.
attribution:
  tenant: [tenant.id, "metadata#tenant"]
  cost_center: [app.cost_center] # a new name is a new dimension

lookups:
  - dimension: team
    from_dimension: user
    values: {user-17: search, user-42: billing}

metrics:
  # Values that keep their own series. All others are counted as `other`, and the ledger keeps them in full.
  allow:
    tenant: [acme, globex]
    agent: [planner, researcher]
    team: [search, billing]
