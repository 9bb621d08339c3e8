# Runs a Job, waits for its outcome, and returns its name. The Job goes with the action, a day later.
apiVersion: podshed.dev/v1alpha1
kind: ResourceAction
metadata: {name: migrate, namespace: shop}
spec:
  serviceAccountName: deployer
  action: create
  manifest: |
    apiVersion: batch/v1
    kind: Job
    metadata: {generateName: migrate-}
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: migrate, image: "busybox:latest", command: [sh, -c, "echo migrated"]}
  successCondition: status.succeeded > 0
  failureCondition: status.conditions[type=Failed].status == True
  outputs:
    - {name: job, jsonPath: "{.metadata.name}"}
    - {name: pods, jqFilter: .status.succeeded}
  timeout: 10m
  setOwnerReference: true
  ttlSecondsAfterFinished: 86400
