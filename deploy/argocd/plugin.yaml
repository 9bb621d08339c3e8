# The image's `argocd` target holds this file at /home/argocd/cmp-server/config/plugin.yaml.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: podshed
spec:
  discover:
    find:
      command: [podshed, render, --discover]
  generate:
    command: [podshed, render]
  parameters:
    static:
      - name: functions
        title: Functions
        tooltip: >-
          KRM functions to run after the app's own steps. Each entry is an image, or a function step
          such as {image: registry.example/set-team:1, configMap: {team: a}}.
        collectionType: array
      - name: helm-parameters
        title: Helm parameters
        tooltip: Values by their path, as in source.helm.parameters. They win over all other values.
        collectionType: map
      - name: values-files
        title: Values files
        tooltip: Files of the repository, as in source.helm.valueFiles. Later ones win.
        collectionType: array
      - name: values
        title: Values
        tooltip: YAML, as in source.helm.values. It wins over the files.
        collectionType: string
      - name: images
        title: Images
        tooltip: Images to change, as in source.kustomize.images, such as web=registry.example/web:2.
        collectionType: array
