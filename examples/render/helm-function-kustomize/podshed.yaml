apiVersion: podshed.dev/v1alpha1
kind: Pipeline
steps:
  - helm: {chart: ./chart, release: web, values: [values.yaml]}
  - function: {image: registry.example/set-team:1, configMap: {team: checkout}}
  - kustomize: {path: overlay}
