# Lets the service account pipeline create actions that run as deployer. The roles admin and edit already may.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: request-actions, namespace: shop}
rules:
  - {apiGroups: [podshed.dev], resources: [resourceactions], verbs: [create, get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [deployer], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: request-actions, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: request-actions}
subjects:
  - {kind: ServiceAccount, name: pipeline, namespace: shop}
