apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: fovea
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: fovea
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric:
          name: fovea_queue_wait_seconds # Made by ../prometheus/adapter.yaml.
        target:
          type: AverageValue
          averageValue: 25m # 25 ms.
  behavior:
    # Near capacity the wait grows far faster than the load, so it would ask for too many at once.
    scaleUp:
      policies:
        - {type: Percent, value: 50, periodSeconds: 120}
    # Below capacity it is near zero, whether one pod is spare or most are.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
