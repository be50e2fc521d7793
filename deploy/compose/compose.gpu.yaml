# Gives the server every NVIDIA GPU: docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  fovea:
    environment:
      FOVEA_DEVICES: gpu # Without one it exits, where "auto" would run slowly on the CPU.
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, compute, utility]
