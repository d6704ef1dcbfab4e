# Two workers behind vllm-router, which sends each conversation to the one that has it cached.
#   QWICK_API_KEY=... docker compose -f deploy/compose.router.yaml up --detach --build
name: qwick-cluster

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *hardened
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command:
    - ${QWICK_MODEL:-Qwen/Qwen3.5-2B}
    - --max-model-len=8192
  environment:
    # The router passes each client's key on, and the workers check it.
    QWICK_API_KEY: ${QWICK_API_KEY:?choose a key and set QWICK_API_KEY}
    HF_ENDPOINT:
    HF_TOKEN:
  # They share the store, so the model is downloaded and converted once.
  volumes:
    - models:/data
  cpus: 4
  mem_limit: 4g
  stop_grace_period: 45s

services:
  worker-1: *worker
  worker-2: *worker

  router:
    <<: *hardened
    build:
      context: .
      dockerfile: router.Dockerfile
    command:
      - --policy=cache_aware
      - --health-check-interval-secs=2
      # A dead worker must be set aside before a request has used up its retries on it.
      - --health-failure-threshold=1
      - --cb-failure-threshold=2
      - --cb-timeout-duration-secs=10
      - --worker-startup-check-interval=1
      - --worker-urls
      - http://worker-1:8456
      - http://worker-2:8456
    ports:
      - "8456:8456"
    depends_on:
      worker-1: { condition: service_healthy }
      worker-2: { condition: service_healthy }

volumes:
  models:
