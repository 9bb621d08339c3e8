# It lists no resources: it gets those of the steps before it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namePrefix: production-
replicas:
  - {name: web, count: 2}
