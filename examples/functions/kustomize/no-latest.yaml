apiVersion: v1
kind: ConfigMap
metadata:
  name: no-latest
  annotations:
    config.kubernetes.io/function: |
      container:
        image: registry.example/no-latest:1
