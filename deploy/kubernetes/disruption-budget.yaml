apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fovea
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # A pod with a broken GPU must not block its node's repair.
  selector:
    matchLabels:
      app.kubernetes.io/name: fovea
