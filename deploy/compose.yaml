# SPANTALLY_READ_TOKEN=... GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up
# The page is on port 9464 (any user name, and the token as the password), and Grafana on 3000.
name: spantally

services:
  spantally:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      SPANTALLY_READ_TOKEN: ${SPANTALLY_READ_TOKEN:?choose a token for the page}
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:9464:9464"]
    volumes:
      - ./compose-spantally.yaml:/etc/spantally/spantally.yaml:ro
      - spantally:/var/lib/spantally
    read_only: true
    mem_limit: 768m
    stop_grace_period: 40s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/spantally.json:ro
    restart: unless-stopped

volumes:
  spantally:
  prometheus:
