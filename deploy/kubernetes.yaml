# The worker. Set the image, the brokers and the topics. Its state is in Kafka, so it needs no volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-cluster
spec:
  replicas: 1 # Up to the input topic's number of partitions.
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-cluster
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stream-cluster
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # A service's STREAM_CLUSTER_* variables could be taken for settings.
      containers:
        - name: worker
          image: registry.example.com/stream-cluster:0.1.0
          args: [run]
          env:
            - {name: STREAM_CLUSTER_BOOTSTRAP_SERVERS, value: "kafka:9092"}
            - {name: STREAM_CLUSTER_INPUT_TOPIC, value: readings}
            - {name: STREAM_CLUSTER_OUTPUT_TOPIC, value: labels}
            - {name: STREAM_CLUSTER_METRICS_HOST, value: 0.0.0.0}
            - {name: STREAM_CLUSTER_METRICS_PORT, value: "9464"}
            - {name: STREAM_CLUSTER_LOG_FORMAT, value: json}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
