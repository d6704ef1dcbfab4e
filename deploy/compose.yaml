# A home server with 4 cores and 2 GB to spare, whose /chat remembers the conversation.
#   QWICK_API_KEY=... docker compose -f deploy/compose.yaml up --detach --build
name: qwick

services:
  qwick:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command:
      - ${QWICK_MODEL:-Qwen/Qwen3.5-2B}
      - --shared-chat
      - --max-model-len=8192
      - --max-num-seqs=4
      - --cache-dir=/data/cache
    environment:
      # To go without a key on a network that you trust, drop this line and add --allow-no-key above.
      QWICK_API_KEY: ${QWICK_API_KEY:?choose a key and set QWICK_API_KEY}
      HF_ENDPOINT:
      HF_TOKEN:
    ports:
      - "8456:8456"
    volumes:
      - data:/data
    # qwick sizes its threads and its cache by these.
    cpus: 4
    mem_limit: 2g
    memswap_limit: 2g
    restart: unless-stopped
    # 30 seconds for requests to finish, and then the cache is saved.
    stop_grace_period: 60s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
