apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fovea
labels:
  - pairs:
      app.kubernetes.io/name: fovea
    includeSelectors: true
resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
