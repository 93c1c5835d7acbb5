# On a host with NVIDIA GPUs, from the root of the checkout:
#   naon export --out repository --target cuda
#   docker compose -f deploy/compose.yaml up
services:
  triton:
    # For a repository exported with --text, build deploy/Dockerfile and set NAON_IMAGE=naon-server.
    image: ${NAON_IMAGE:-nvcr.io/nvidia/tritonserver:26.08-py3}
    command: [tritonserver, --model-repository=/models, --disable-auto-complete-config]
    environment:
      # cuDNN's attention builds a plan for each new shape, and batches have many shapes.
      TORCH_CUDNN_SDPA_DEPRIORITIZED: ${TORCH_CUDNN_SDPA_DEPRIORITIZED:-1}
    volumes:
      - ${NAON_REPOSITORY:-../repository}:/models:ro
    # Triton asks for no password, so it listens on this host alone unless NAON_HOST says otherwise.
    ports:
      - ${NAON_HOST:-127.0.0.1}:8000:8000
      - ${NAON_HOST:-127.0.0.1}:8001:8001
      - ${NAON_HOST:-127.0.0.1}:8002:8002
    shm_size: 1gb
    restart: unless-stopped
    stop_grace_period: 40s
    # After a fatal CUDA error Triton still calls itself ready, so the check is an inference.
    # Compose doesn't restart an unhealthy container, so four errors in a row stop Triton.
    healthcheck:
      test:
        - CMD-SHELL
        - >-
          status=$$(curl --silent --noproxy '*' --retry 3 --retry-delay 1
          --write-out '\n%{http_code}' --json '{"inputs": [
          {"name": "input_ids", "datatype": "INT32", "shape": [1, 2], "data": [0, 0]},
          {"name": "sentence_lengths", "datatype": "INT32", "shape": [1, 2], "data": [1, 1]}]}'
          http://localhost:8000/v2/models/naon/infer | tail -n 1);
          [ "$$status" != 500 ] || kill 1; [ "$$status" = 200 ]
      interval: 10s
      timeout: 60s
      start_period: 2m
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
