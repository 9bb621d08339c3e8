apiVersion: v1
kind: ConfigMap
metadata:
  name: add-quota
  annotations:
    config.kubernetes.io/function: |
      container:
        image: registry.example/add-quota:1
data:
  pods: "20"
