# Lets ResourceActions in namespace shop run as its service account deployer.
# If podshed isn't installed in namespace podshed, change the two subjects that name it.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podshed-actions, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podshed-actions-namespace}
subjects:
  - {kind: ServiceAccount, name: podshed-actions, namespace: podshed}
---
# The accounts under which the controller may start an executor.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podshed-actions-use, namespace: shop}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [deployer], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podshed-actions-use, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podshed-actions-use}
subjects:
  - {kind: ServiceAccount, name: podshed-actions, namespace: podshed}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer, namespace: shop}
---
# An executor reads its own action.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer-executor, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podshed-actions-executor}
subjects:
  - {kind: ServiceAccount, name: deployer, namespace: shop}
---
# What the actions may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: deployer, namespace: shop}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [patch, get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects:
  - {kind: ServiceAccount, name: deployer, namespace: shop}
