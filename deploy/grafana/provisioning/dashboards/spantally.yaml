apiVersion: 1
providers:
  - name: spantally
    type: file
    options: {path: /etc/grafana/dashboards}
