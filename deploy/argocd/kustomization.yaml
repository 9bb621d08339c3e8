# Adds podshed to Argo CD's repo-server. See docs/tasks/argocd.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rules.yaml
patches:
  - path: repo-server.yaml
    target: {kind: Deployment, name: argocd-repo-server}
