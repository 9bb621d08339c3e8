apiVersion: v1
kind: ConfigMap
metadata:
  name: set-team
  annotations:
    config.kubernetes.io/function: |
      container:
        image: registry.example/set-team:1
data:
  team: checkout
