# "critical" means that callers are failing; "warning" that they may soon.
groups:
  - name: fovea
    rules:
      - alert: FoveaUnavailable
        expr: absent(fovea_device_state{state="healthy"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No fovea server has a healthy device.

      # A caller's own mistakes, such as a broken image, are not counted.
      - alert: FoveaImagesFailing
        expr: |
          sum(rate(fovea_image_errors_total{reason=~"ERROR_REASON_(INTERNAL|DEVICE_FAULT|OUT_OF_MEMORY)"}[5m]))
            > 0.01 * sum(rate(fovea_stage_seconds_count{stage="compute"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than one image fails on the servers for each 100 that succeed.

      - alert: FoveaOverloaded
        expr: |
          sum(rate(fovea_image_errors_total{reason="ERROR_REASON_OVERLOADED"}[5m]))
            > 0.05 * sum(rate(fovea_stage_seconds_count{stage="compute"}[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than five images are turned away for each 100 that succeed.

      - alert: FoveaQueueSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(fovea_stage_seconds_bucket{stage="queue"}[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One image in 100 waits more than 2.5 s for its turn.

      - alert: FoveaServerDown
        expr: up{job="fovea"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      # A server with another device goes on without it, so nothing restarts it.
      - alert: FoveaDeviceDead
        expr: fovea_device_state{state="dead"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Device {{ $labels.device }} of {{ $labels.instance }} is dead until a restart."

      - alert: FoveaDeviceFaults
        expr: increase(fovea_device_faults_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Device {{ $labels.device }} of {{ $labels.instance }} keeps failing."

      - alert: FoveaRestarting
        expr: resets(process_cpu_seconds_total{job="fovea"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."

      - alert: FoveaConnectionsRefused
        expr: rate(fovea_connections_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at its --max-connections."
