# fovea on the CPU, behind HAProxy and watched by Prometheus. compose.gpu.yaml adds the GPUs.
name: fovea

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates, and the server writes a line a call.

services:
  fovea:
    <<: *confined
    image: fovea
    build: ../..
    environment:
      FOVEA_DEVICES: cpu
      FOVEA_LOG_FORMAT: json
      FOVEA_DRAIN_DELAY: 5s
      FOVEA_GRACE_PERIOD: 25s
    stop_grace_period: 35s # The two above, and time to exit.
    mem_limit: 8g # The server takes its budgets from this.
    tmpfs: [/tmp]
    volumes: ["kernels:/var/cache/fovea"]

  haproxy:
    <<: *confined
    image: haproxy:2.6
    depends_on: [fovea]
    stop_grace_period: 35s
    # There is no TLS and no token yet, so only this machine may connect.
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["../haproxy:/usr/local/etc/haproxy:ro"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.42.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["../prometheus:/etc/prometheus:ro", "metrics:/prometheus"]

volumes:
  kernels:
  metrics:
