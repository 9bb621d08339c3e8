# Puts podshed's labels on the pods of a chart that has no value for them. See docs/reference/keystones.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
patches:
  - target: {kind: Job, name: .*-migrate}
    patch: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: any}
      spec:
        template:
          metadata:
            labels: {podshed.dev/finish-with: main}
