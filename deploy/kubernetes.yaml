# Two replicas of the proxy before a SASL_SSL cluster. docs/deployment.md lists what to change,
# and makes the two secrets.

apiVersion: v1
kind: ConfigMap
metadata:
  name: headgate
data:
  headgate.properties: |
    # Every broker is on the one port, told apart by name, so a new broker needs no new Service port.
    listeners=SASL_SSL://:9092
    advertised.listeners=SASL_SSL://bootstrap.kafka.example.com:9092
    broker.host.pattern=b{id}.kafka.example.com
    ssl.cert.file=/etc/headgate/tls/tls.crt
    ssl.key.file=/etc/headgate/tls/tls.key

    upstream=kafka1.example.com:9093,kafka2.example.com:9093,kafka3.example.com:9093
    upstream.ssl.ca.file=/etc/headgate/upstream/ca.pem
    upstream.credentials.file=/etc/headgate/upstream/credentials.properties

    http.listen=:9644

    # The drain. A pod that is told to stop serves on while it is taken out of the Service, so it
    # needs no preStop hook. The sum must stay below terminationGracePeriodSeconds.
    shutdown.delay=15s
    shutdown.timeout=30s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: headgate
spec:
  replicas: 2
  # Time for a balancer outside the cluster to notice a new pod, before an old one stops.
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: headgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: headgate}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9644"}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Otherwise the Service below gives each pod HEADGATE_PORT and its kin, which are not settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: headgate}
      containers:
        - name: headgate
          image: registry.example.com/headgate:VERSION
          args: [serve, --config=/etc/headgate/config/headgate.properties]
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: http, containerPort: 9644}
          env:
            # A CPU limit would throttle, which adds latency. Without one, Go sizes itself by the node.
            - name: GOMAXPROCS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            # Headgate sizes its pools from this limit.
            limits: {memory: 1Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 2
          # Not /readyz: a restart does not bring an unreachable cluster back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole volumes and no subPath, so that a renewed certificate arrives.
          volumeMounts:
            - {name: config, mountPath: /etc/headgate/config, readOnly: true}
            - {name: tls, mountPath: /etc/headgate/tls, readOnly: true}
            - {name: upstream, mountPath: /etc/headgate/upstream, readOnly: true}
      volumes:
        - name: config
          configMap: {name: headgate}
        - name: tls
          secret: {secretName: headgate-tls}
        - name: upstream
          secret: {secretName: headgate-upstream}
---
apiVersion: v1
kind: Service
metadata:
  name: headgate
spec:
  type: LoadBalancer
  # Keeps clients' addresses, for logs and per-address quotas.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: headgate}
  ports:
    - {name: kafka, port: 9092, targetPort: kafka}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: headgate}
