# For the Compose files. The alerts and the dashboard need the servers' job to be named "fovea".
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: fovea
    dns_sd_configs:
      - {names: [fovea], type: A, port: 9090, refresh_interval: 15s}

  - job_name: haproxy
    params:
      no-maint: [empty] # Leaves out the server slots that are not in use.
    static_configs:
      - targets: ["haproxy:8405"]
