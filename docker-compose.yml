# A simulated plant, clustered live. After `docker compose up`, open http://127.0.0.1:3000.

x-stream-cluster: &stream-cluster
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure

services:
  kafka:
    image: &kafka-image apache/kafka:4.3.2
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      # A broker tells clients where to find it, and that differs for the containers and the host.
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    ports: ["127.0.0.1:9092:9092"]
    # Each volume is on a folder that its image gives to its own user, and so takes that owner.
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 2m
    restart: on-failure

  # Workers share partitions, so there are several. The plant never stops, so old readings expire.
  topics:
    image: *kafka-image
    command:
      - bash
      - -ec
      - >-
        for topic in readings labels; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists
        --topic $$topic --partitions 6 --config retention.ms=21600000 --config segment.ms=3600000;
        done
    depends_on:
      kafka: {condition: service_healthy}

  worker:
    <<: *stream-cluster
    command: [run]
    environment:
      STREAM_CLUSTER_BOOTSTRAP_SERVERS: kafka:19092
      STREAM_CLUSTER_INPUT_TOPIC: readings
      STREAM_CLUSTER_OUTPUT_TOPIC: labels
      STREAM_CLUSTER_METRICS_HOST: 0.0.0.0
      STREAM_CLUSTER_METRICS_PORT: "9464"
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client, sys;
          worker = http.client.HTTPConnection("127.0.0.1:9464");
          worker.request("GET", "/readyz");
          sys.exit(worker.getresponse().status != 200)
      interval: 5s
      start_period: 2m
    depends_on:
      topics: {condition: service_completed_successfully}

  # At this rate the plant's story takes five minutes. It begins once there is a dashboard to watch it on.
  simulator:
    <<: *stream-cluster
    command: [simulate, --rate, "200"]
    environment:
      STREAM_CLUSTER_BOOTSTRAP_SERVERS: kafka:19092
      STREAM_CLUSTER_INPUT_TOPIC: readings
    depends_on:
      worker: {condition: service_healthy}
      grafana: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.14.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 2m
    restart: on-failure

  grafana:
    image: grafana/grafana:12.4.15
    environment:
      # There is no account, and so no password. Everyone is a viewer.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/stream-cluster.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 5m
    depends_on:
      prometheus: {condition: service_healthy}
    restart: on-failure

volumes:
  kafka:
  prometheus:
  grafana:
