# Two workers behind vllm-router, which sends each conversation to the one that has it cached. Clients reach only
# the proxy before it.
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

  proxy:
    <<: *hardened
    image: nginxinc/nginx-unprivileged:stable-alpine
    command: [nginx, -c, /tmp/nginx.conf, -g, "daemon off;"]
    environment:
      NGINX_ENVSUBST_OUTPUT_DIR: /tmp
      QWICK_API_KEY:
    volumes:
      - ./kubernetes/nginx.conf:/etc/nginx/templates/nginx.conf.template:ro
    tmpfs: [/tmp]
    ports:
      - "8456:8456"

  router:
    <<: *hardened
    # It listens on the proxy's loopback, where nothing else can reach it.
    network_mode: service:proxy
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
      # It drops a client's key on some routes, and sends this one instead.
      - --api-key=${QWICK_API_KEY}
      - --worker-urls
      - http://worker-1:8456
      - http://worker-2:8456
    depends_on:
      proxy: { condition: service_started }
      worker-1: { condition: service_healthy }
      worker-2: { condition: service_healthy }

volumes:
  models:
