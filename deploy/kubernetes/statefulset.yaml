# The default: one instance with a volume. Senders use http://spantally:4318.
# First: kubectl create secret generic spantally --from-literal=read-token=...
apiVersion: v1
kind: ConfigMap
metadata: {name: spantally}
data:
  spantally.yaml: |
    listen: {grpc: "0.0.0.0:4317", http: "0.0.0.0:4318", web: "0.0.0.0:9464"}
    data_dir: /var/lib/spantally/data
    auth:
      tokens:
        - {env: SPANTALLY_READ_TOKEN, rights: [read]}
    metrics:
      allow:
        tenant: [acme, globex]
---
apiVersion: v1
kind: Service
metadata: {name: spantally}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: spantally}
  ports:
    - {name: grpc, port: 4317, appProtocol: grpc}
    - {name: http, port: 4318}
    - {name: web, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: spantally}
spec:
  serviceName: spantally
  replicas: 1 # more need a Collector that routes by trace: see docs/fleet.md
  selector:
    matchLabels: {app.kubernetes.io/name: spantally}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spantally}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: spantally
          image: spantally:0.1.0
          env:
            - name: SPANTALLY_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: spantally, key: read-token}
          ports:
            - {name: grpc, containerPort: 4317}
            - {name: http, containerPort: 4318}
            - {name: web, containerPort: 9464}
          startupProbe: {httpGet: {path: /readyz, port: web}, periodSeconds: 1, failureThreshold: 3600} # an upgrade may migrate
          readinessProbe: {httpGet: {path: /readyz, port: web}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: web}, timeoutSeconds: 15, periodSeconds: 20, failureThreshold: 6}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/spantally, readOnly: true}
            - {name: data, mountPath: /var/lib/spantally}
      volumes:
        - {name: config, configMap: {name: spantally}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
