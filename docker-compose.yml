# Unpend for a team. Settings go into a file named .env beside this one: see docs/deploy.md.
name: unpend

x-unpend: &unpend
  image: unpend
  pull_policy: never
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
  - {path: .env, required: false}
  environment:
    UNPEND_DATABASE_URL: postgres://unpend@postgres/unpend
    UNPEND_DATABASE_PASSWORD_FILE: /secrets/postgres
    UNPEND_REDIS_URL: redis://redis:6379/0
    UNPEND_SECRET_KEY_FILE: /secrets/key
  volumes: ["data:/data", "secrets:/secrets:ro"]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *unpend
  healthcheck:
    test: [CMD-SHELL, "find /tmp/unpend-worker-alive -mmin -2 | grep -q ."]
    interval: 30s
    start_period: 30s

services:
  # Makes the secrets at the first start, so that there are no default ones.
  secrets:
    build: .
    image: unpend
    pull_policy: build
    volumes: ["secrets:/secrets"]
    command:
    - sh
    - -ec
    - for name in key postgres; do test -s /secrets/$$name || head -c 48 /dev/urandom | base64 > /secrets/$$name; done

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment: {POSTGRES_USER: unpend, POSTGRES_PASSWORD_FILE: /secrets/postgres}
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=unpend]
      interval: 5s
      retries: 12

  # It carries only IDs, and the jobs are in the database, so it keeps nothing.
  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  migrate:
    <<: *unpend
    restart: "no"
    command: [unpend, manage, migrate, --no-input]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *unpend
    ports: ["${UNPEND_LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
      interval: 10s
      start_period: 20s

  worker:
    <<: *worker
    command: [unpend, worker, --queue, uploads]

  runner:
    <<: *worker
    command: [unpend, worker, --queue, runs]

  watcher:
    <<: *worker
    command: [unpend, worker, --queue, watch]
    volumes: ["data:/data", "secrets:/secrets:ro", "./kube:/kube:ro"]

volumes:
  data:
  postgres:
  secrets:
