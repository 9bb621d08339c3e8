apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml]
generators: [add-quota.yaml]
# Under `validators`, kustomize takes the annotations that it adds for a function to be the function's changes.
transformers: [set-team.yaml, no-latest.yaml]
