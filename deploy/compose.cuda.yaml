# Gives the server of compose.yaml an NVIDIA GPU. The host needs NVIDIA's container toolkit.
#   QWICK_API_KEY=... docker compose -f deploy/compose.yaml -f deploy/compose.cuda.yaml up --detach --build

services:
  qwick:
    build:
      dockerfile: deploy/cuda.Dockerfile
      args: [CUDA_VERSION]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
    tmpfs: [/tmp]
    # The driver needs some, and so do the experts of a model that is too large for the GPU.
    mem_limit: ${QWICK_MEMORY:-16g}
    memswap_limit: ${QWICK_MEMORY:-16g}
