# A JSON patch names its object like any document, and lists its operations under `patch`.
apiVersion: podshed.dev/v1alpha1
kind: ResourceAction
metadata: {generateName: tolerate-spot-, namespace: shop}
spec:
  serviceAccountName: deployer
  action: patch
  mergeStrategy: json
  manifest: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    patch:
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: spot, operator: Exists}]
