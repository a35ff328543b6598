# Hemastream on Kafka and PostgreSQL, with Prometheus and Grafana: see docs/deployment.md.
name: hemastream

x-container: &container
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-environment: &environment
  HEMASTREAM_CONFIG: /etc/hemastream.toml
  HEMASTREAM_KAFKA_BROKERS: kafka:9092
  # In plain text, since the database is on the containers' own network and has no published port.
  HEMASTREAM_DATABASE_URL: postgresql://hemastream:${POSTGRES_PASSWORD:?set it in .env}@postgres/hemastream?sslmode=disable

# A process's own lower priority does not count between containers. The default is 1024.
x-flow-shares: &behind-alerts 256

x-data: &data data:/data
x-settings: &settings ./deploy/hemastream.toml:/etc/hemastream.toml:ro

x-service: &service
  <<: *container
  image: hemastream:local
  pull_policy: never
  init: true
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  stop_grace_period: 20s
  environment: *environment
  volumes: [*data, *settings]
  depends_on:
    topics: {condition: service_completed_successfully}
    postgres: {condition: service_healthy}

services:
  topics:
    <<: *service
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [topics]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}

  cytometer-export:
    <<: *service
    command: [service, cytometer-export]
    cpu_shares: *behind-alerts
    environment:
      <<: *environment
      HEMASTREAM_EXPORT_FOLDER: /inbox
    volumes:
      - *data
      - *settings
      - type: bind
        source: ${FLOW_FOLDER:?set it in .env}
        target: /inbox
        read_only: true

  tile-qc:
    <<: *service
    command: [service, tile-qc]
    cpu_shares: *behind-alerts

  committee-scorer:
    <<: *service
    command: [service, committee-scorer]
    cpu_shares: *behind-alerts

  report-composer:
    <<: *service
    command: [service, report-composer]
    cpu_shares: *behind-alerts

  lab-intake:
    <<: *service
    command: [service, lab-intake]
    environment:
      <<: *environment
      HEMASTREAM_INTAKE_FOLDER: /inbox
      HEMASTREAM_INTAKE_MLLP_HOST: 0.0.0.0
      HEMASTREAM_INTAKE_FHIR_HOST: 0.0.0.0
      HEMASTREAM_INTAKE_FHIR_TOKEN:
      HEMASTREAM_INTAKE_POLL_TOKEN:
    volumes:
      - *data
      - *settings
      - type: bind
        source: ${LAB_FOLDER:?set it in .env}
        target: /inbox
        read_only: true
    ports: ["127.0.0.1:2575:2575", "127.0.0.1:8480:8480"]

  aipal-scorer:
    <<: *service
    command: [service, aipal-scorer]

  alert-feed:
    <<: *service
    command: [service, alert-feed]
    environment:
      <<: *environment
      HEMASTREAM_ALERTS_APPRISE_URLS:
      HEMASTREAM_ALERTS_ESCALATION_URLS:
      HEMASTREAM_ALERTS_REVIEW_URLS:
      HEMASTREAM_ALERTS_WEBHOOK_URL:
      HEMASTREAM_ALERTS_WEBHOOK_SECRET:

  console:
    <<: *service
    command: [service, console]
    environment:
      <<: *environment
      HEMASTREAM_CONSOLE_HOST: 0.0.0.0
      HEMASTREAM_INTAKE_FOLDER: /inbox
    volumes:
      - *data
      - *settings
      # Replaying a refused laboratory message writes it here.
      - type: bind
        source: ${LAB_FOLDER:?set it in .env}
        target: /inbox
    ports: ["127.0.0.1:8000:8000"]

  kafka:
    <<: *container
    image: apache/kafka:4.1.1
    stop_grace_period: 1m
    volumes:
      - kafka:/var/lib/kafka/data
      - ./deploy/kafka:/mnt/shared/config:ro
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:9092"]
      interval: 30s
      timeout: 20s
      start_period: 1m

  postgres:
    <<: *container
    image: postgres:15-bookworm
    command: [postgres, -c, max_connections=300]
    stop_grace_period: 1m
    environment:
      POSTGRES_USER: hemastream
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hemastream]
      interval: 5s
      start_period: 1m

  prometheus:
    <<: *container
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus:/etc/prometheus:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *container
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
      # Nothing calls out of the hospital.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

networks:
  default:
    ipam:
      # Fixed, so that deploy/hemastream.toml can name the gateway.
      config: [{subnet: 172.30.240.0/24, gateway: 172.30.240.1}]

volumes:
  data:
  kafka:
  postgres:
  prometheus:
  grafana:
