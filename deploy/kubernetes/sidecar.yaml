# A sidecar in the agent's pod, with no volume. It is a native sidecar (Kubernetes 1.29 and later), so it stops after the agent
# has sent its last spans. It then settles what is pending and flushes it to PostgreSQL.
# First: kubectl create secret generic spantally --from-literal=postgres-url=postgresql://...
apiVersion: v1
kind: ConfigMap
metadata: {name: spantally-sidecar}
data:
  spantally.yaml: |
    listen: {web: "0.0.0.0:9464"}
    data_dir: /var/lib/spantally/data
    runs: {remember_bytes: 256MiB}
    ledger: {ephemeral: true, postgres: {url_env: SPANTALLY_POSTGRES_URL}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: {fsGroup: 10001}
      initContainers:
        - name: spantally
          image: spantally:0.1.0
          restartPolicy: Always
          env:
            - name: SPANTALLY_POSTGRES_URL
              valueFrom:
                secretKeyRef: {name: spantally, key: postgres-url}
          ports:
            - {name: web, containerPort: 9464}
          startupProbe: {httpGet: {path: /readyz, port: web}, periodSeconds: 1, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: web}, timeoutSeconds: 15, periodSeconds: 20, failureThreshold: 6}
          resources:
            requests: {cpu: 20m, memory: 160Mi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: spantally-config, mountPath: /etc/spantally, readOnly: true}
            - {name: spantally-data, mountPath: /var/lib/spantally}
      containers:
        - name: agent
          image: your-agent:1.0.0
          env:
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://127.0.0.1:4318"}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: http/protobuf}
            - {name: OTEL_TRACES_SAMPLER, value: always_on}
      volumes:
        - {name: spantally-config, configMap: {name: spantally-sidecar}}
        - {name: spantally-data, emptyDir: {sizeLimit: 4Gi}}
