# A change to either file takes effect without a restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podshed-rules
data:
  broker.yaml: |
    allow:
      images: ["*"]
      network: false
      env: [ARGOCD_APP_*, ARGOCD_ENV_*]
  render.yaml: |
    remote: true
