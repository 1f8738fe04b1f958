# The whole stack on one machine, for trying out: Kafka is one node with no authentication. Ports open on loopback only.
# docs/deploy.md shows how to write the passwords into deploy/.env.
name: cardwatch

x-cardwatch: &cardwatch
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-settings: &settings
  CARDWATCH_BROKER: kafka:19092
  CARDWATCH_API_TOKEN: ${API_TOKEN:?see docs/deploy.md}

x-database-url: &database-url postgresql://postgres:${POSTGRES_PASSWORD:?see docs/deploy.md}@postgres/cardwatch

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=10GB]
    environment:
      POSTGRES_DB: cardwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
      CDC_PASSWORD: ${CDC_PASSWORD:?see docs/deploy.md}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./tables.sql:/docker-entrypoint-initdb.d/1-tables.sql:ro
      - ./replication.sql:/docker-entrypoint-initdb.d/2-replication.sql:ro
      - ./compose/password.sql:/docker-entrypoint-initdb.d/3-password.sql:ro
    ports: ["127.0.0.1:5432:5432"]
    # Over TCP, which opens only when the scripts above have run.
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1], interval: 2s, retries: 60}
    restart: unless-stopped

  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    restart: unless-stopped

  connect:
    build: {context: ../app/sandbox, dockerfile: ../../deploy/compose/connect.Dockerfile}
    environment:
      CDC_PASSWORD: ${CDC_PASSWORD}
    volumes: ["./compose/connect.properties:/etc/connect.properties:ro"]
    depends_on: [kafka]
    restart: unless-stopped

  connector:
    image: curlimages/curl:8.15.0
    command: >-
      --silent --show-error --fail --retry 90 --retry-delay 2 --retry-all-errors
      --request PUT --json @/connector.json http://connect:8083/connectors/cardwatch/config
    volumes: ["./connector.json:/connector.json:ro"]
    depends_on:
      connect: {condition: service_started}
      postgres: {condition: service_healthy}

  worker:
    <<: *cardwatch
    environment: *settings
    volumes: ["worker:/var/lib/cardwatch"]
    ports: ["127.0.0.1:6066:6066"]
    mem_limit: 1280m
    depends_on: [kafka]

  desk:
    <<: *cardwatch
    command: [cardwatch, desk, --host=0.0.0.0]
    environment:
      <<: *settings
      CARDWATCH_DATABASE_URL: *database-url
      CARDWATCH_WORKER_URL: http://worker:6066
      CARDWATCH_DESK_ANALYSTS: analyst:${ANALYST_PASSWORD:?see docs/deploy.md}
    ports: ["127.0.0.1:6080:6080"]
    depends_on:
      postgres: {condition: service_healthy}

  traffic:
    <<: *cardwatch
    profiles: [traffic]
    command: [cardwatch, simulate, postgres, --rate=20, --attack-share=0.005]
    environment:
      CARDWATCH_DATABASE_URL: *database-url
    depends_on:
      postgres: {condition: service_healthy}

  # For the size of the replication slot.
  postgres-exporter:
    image: prometheuscommunity/postgres-exporter:v0.17.1
    environment:
      DATA_SOURCE_URI: postgres/cardwatch?sslmode=disable
      DATA_SOURCE_USER: postgres
      DATA_SOURCE_PASS: ${POSTGRES_PASSWORD}
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - prometheus:/prometheus
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/deploy.md}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fraud.json
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/cardwatch.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/cardwatch.yaml:ro
      - ./helm/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  postgres:
  kafka:
  worker:
  prometheus:
