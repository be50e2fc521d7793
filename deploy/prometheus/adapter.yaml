# Values for the prometheus-adapter Helm chart. They give the autoscaler each pod's mean queue wait
# over two minutes, which is 0 for an idle pod.
rules:
  custom:
    - seriesQuery: fovea_stage_seconds_sum{stage="queue",namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name:
        matches: .*
        as: fovea_queue_wait_seconds
      metricsQuery: >-
        sum by (<<.GroupBy>>) (increase(fovea_stage_seconds_sum{stage="queue",<<.LabelMatchers>>}[2m]))
        / clamp_min(
        sum by (<<.GroupBy>>) (increase(fovea_stage_seconds_count{stage="queue",<<.LabelMatchers>>}[2m])),
        1)
