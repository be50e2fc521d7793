# For `promtool test rules`. Each case lists every alert that fires, so the others must be quiet.
rule_files: [../../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: broken images, one fault, one restart and short lapses are no cause for alarm
    interval: 1m
    input_series:
      - {series: 'up{job="fovea"}', values: 1x9 0x2 1x20}
      - {series: 'up{job="other"}', values: 0x30}
      - {series: 'fovea_device_state{state="healthy"}', values: 1x9 0 1x20}
      - {series: 'fovea_device_state{state="dead"}', values: 0x30}
      - {series: 'fovea_device_faults_total', values: 0x9 1x20}
      - {series: 'process_cpu_seconds_total{job="fovea"}', values: 1+9x9 1+9x20}
      - {series: 'fovea_connections_refused_total', values: 0x9 50x20}
      - {series: 'fovea_stage_seconds_count{stage="compute"}', values: 0+1000x30}
      - {series: 'fovea_stage_seconds_bucket{stage="queue",le="2.5"}', values: 0+995x30}
      - {series: 'fovea_stage_seconds_bucket{stage="queue",le="5"}', values: 0+1000x30}
      - {series: 'fovea_stage_seconds_bucket{stage="queue",le="+Inf"}', values: 0+1000x30}
      - {series: 'fovea_image_errors_total{reason="ERROR_REASON_INVALID_IMAGE"}', values: 0+900x30}
      - {series: 'fovea_image_errors_total{reason="ERROR_REASON_INTERNAL"}', values: 0+9x30}
      - {series: 'fovea_image_errors_total{reason="ERROR_REASON_OVERLOADED"}', values: 0+45x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 30m, exp_samples: []}

  - name: no server is found
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples: [{labels: '{alertname="FoveaUnavailable"}', value: 1}]

  - name: the only device is quarantined and fails every image
    interval: 1m
    input_series:
      - {series: 'fovea_device_state{state="healthy"}', values: 0x10}
      - {series: 'fovea_device_faults_total', values: 0+1x10}
      - {series: 'fovea_stage_seconds_count{stage="compute"}', values: 0x10}
      - {series: 'fovea_image_errors_total{reason="ERROR_REASON_DEVICE_FAULT"}', values: 0+1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FoveaUnavailable"}', value: 1}
          - {labels: '{alertname="FoveaImagesFailing"}', value: 1}
          - {labels: '{alertname="FoveaDeviceFaults"}', value: 1}

  - name: there is more work than the servers can do
    interval: 1m
    input_series:
      - {series: 'fovea_device_state{state="healthy"}', values: 1x20}
      - {series: 'fovea_connections_refused_total', values: 0+1x20}
      - {series: 'fovea_stage_seconds_count{stage="compute"}', values: 0+1000x20}
      - {series: 'fovea_stage_seconds_bucket{stage="queue",le="2.5"}', values: 0+985x20}
      - {series: 'fovea_stage_seconds_bucket{stage="queue",le="5"}', values: 0+1000x20}
      - {series: 'fovea_stage_seconds_bucket{stage="queue",le="+Inf"}', values: 0+1000x20}
      - {series: 'fovea_image_errors_total{reason="ERROR_REASON_OVERLOADED"}', values: 0+55x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FoveaOverloaded"}', value: 1}
          - {labels: '{alertname="FoveaQueueSlow"}', value: 1}
          - {labels: '{alertname="FoveaConnectionsRefused"}', value: 1}

  - name: three servers are unwell, and a fourth carries on
    interval: 1m
    input_series:
      - {series: 'up{job="fovea",instance="a"}', values: 0x10}
      - {series: 'fovea_device_state{instance="b",device="1",state="dead"}', values: 1x10}
      - {series: 'process_cpu_seconds_total{job="fovea",instance="c"}', values: 5 1 5 1 5 1 5}
      - {series: 'fovea_device_state{instance="d",state="healthy"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FoveaServerDown",instance="a"}', value: 1}
          - {labels: '{alertname="FoveaDeviceDead",instance="b"}', value: 1}
          - {labels: '{alertname="FoveaRestarting",instance="c"}', value: 1}
