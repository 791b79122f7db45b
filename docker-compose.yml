# A standing Shakedown: Temporal on PostgreSQL, its UI, a trace viewer and one worker. See docs/guides/fleet.md.
name: shakedown

x-admin-tools: &admin-tools
  image: temporalio/admin-tools:1.31.0
  entrypoint: [/bin/sh]
  restart: on-failure:5
  volumes:
    - ./deploy/compose:/setup:ro

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 30

services:
  postgres:
    image: postgres:16.11
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      # The database publishes no port.
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *probe
      # Over TCP, since the server that sets up a new database answers on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]

  schema:
    <<: *admin-tools
    command: [/setup/schema.sh]
    environment:
      SQL_PASSWORD: *password
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/shakedown.yaml
    volumes:
      - ./deploy/compose/temporal.yaml:/etc/temporal/shakedown.yaml:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      <<: *probe
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    depends_on:
      schema: {condition: service_completed_successfully}

  namespace:
    <<: *admin-tools
    command: [/setup/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: {condition: service_healthy}

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8080/"]
    depends_on:
      temporal: {condition: service_healthy}

  jaeger:
    image: jaegertracing/all-in-one:1.76.0
    restart: unless-stopped
    environment:
      COLLECTOR_OTLP_HTTP_HOST_PORT: 0.0.0.0:4318
      SPAN_STORAGE_TYPE: badger
      BADGER_EPHEMERAL: "false"
      BADGER_DIRECTORY_KEY: /tmp/keys
      BADGER_DIRECTORY_VALUE: /tmp/values
    volumes:
      # The one directory that the image's user can write to.
      - traces:/tmp
    ports:
      - 127.0.0.1:16686:16686
      - 127.0.0.1:4318:4318
    healthcheck:
      <<: *probe
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:14269/"]

  worker:
    build:
      context: .
      dockerfile: deploy/compose/Dockerfile
    command: [shakedown, worker]
    restart: unless-stopped
    init: true
    # Its clusters publish their API on the host's loopback, which only the host's network reaches.
    network_mode: host
    # The sandbox needs this to make namespaces, and it keeps a commit's commands away from Docker's socket.
    privileged: true
    # On SIGTERM the worker finishes the runs it has.
    stop_grace_period: 30m
    environment:
      TEMPORAL_ADDRESS: 127.0.0.1:7233
      SHAKEDOWN_HOME: /var/lib/shakedown
      SHAKEDOWN_CACHE: /var/cache
      OTEL_EXPORTER_OTLP_ENDPOINT: http://127.0.0.1:4318
      OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
      # Jaeger takes traces only.
      OTEL_METRICS_EXPORTER: none
    volumes:
      - home:/var/lib/shakedown
      - cache:/var/cache/shakedown
      - /var/run/docker.sock:/var/run/docker.sock
    healthcheck:
      <<: *probe
      interval: 30s
      # The worker listens on nothing. It can work if it reaches Docker and Temporal.
      test: [CMD, bash, -c, "docker version && : </dev/tcp/127.0.0.1/7233"]
    depends_on:
      namespace: {condition: service_completed_successfully}
      jaeger: {condition: service_healthy}

volumes:
  postgres:
  traces:
  home:
  cache:
