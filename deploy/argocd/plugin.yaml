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
