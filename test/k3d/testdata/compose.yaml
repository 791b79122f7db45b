x-tally: &tally
  build: .
  image: tally
  env_file: tally.env
  environment:
    TALLY_REDIS: redis://vote_store:6379
  depends_on:
    vote_store: {condition: service_healthy}

services:
  web:
    <<: *tally
    command: python3 /app/web.py
    ports: ["80:8000"]
  worker:
    <<: *tally
    command: python3 /app/worker.py
  vote_store:
    image: redis:${REDIS_VERSION:-7}
    command: [redis-server, --dir, /data, --protected-mode, "no", --appendonly, "yes"]
    volumes: ["votes:/data"]
    healthcheck: {test: [CMD, redis-cli, ping], interval: 2s}
  console:
    image: redis:7
    profiles: [tools]

volumes:
  votes:
