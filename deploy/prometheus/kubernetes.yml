# For a Prometheus inside the cluster, which must be allowed to list and watch the pods of "fovea".
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: fovea
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [fovea]
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_container_port_name
          - __meta_kubernetes_pod_phase
        regex: fovea;metrics;Running
      # The autoscaler finds a pod's wait by these two.
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
