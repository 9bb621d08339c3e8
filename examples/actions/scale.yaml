# Scales a Deployment, and waits until it has caught up.
apiVersion: podshed.dev/v1alpha1
kind: ResourceAction
metadata: {generateName: scale-, namespace: shop}
spec:
  serviceAccountName: deployer
  action: patch
  manifest: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1}
  successCondition: status.availableReplicas == 1, status.conditions[type=Available].status == True
  failureCondition: status.conditions[type=Progressing].reason == ProgressDeadlineExceeded
  outputs:
    - {name: revision, jsonPath: '{.metadata.annotations.deployment\.kubernetes\.io/revision}'}
  timeout: 5m
