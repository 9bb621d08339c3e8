{{- define "podshed.actions.everywhere" }}
# Enough to tell an action that its namespace has not opted in.
- {apiGroups: [podshed.dev], resources: [resourceactions], verbs: [list, watch]}
- {apiGroups: [podshed.dev], resources: [resourceactions/status], verbs: [patch]}
{{- end }}

{{- define "podshed.actions.atHome" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podshed-actions], verbs: [get, update]}
{{- end }}

{{- if .Values.actions.enabled }}
{{- $grant := dict "root" . "name" "podshed-actions" "account" "podshed-actions" }}
{{- include "podshed.grant" (merge (dict "rules" (include "podshed.actions.everywhere" .)) $grant) }}
{{- include "podshed.grant" (merge
  (dict "rules" (include "podshed.actions.atHome" .) "namespaces" (list .Release.Namespace)) $grant) }}
---
# A namespace opts in by binding this to the controller's account. The admission policies narrow it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podshed.metadata" (list . "podshed-actions-namespace") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, list, watch, delete]}
  - {apiGroups: [podshed.dev], resources: [resourceactions], verbs: [delete]}
---
# For each account that carries out actions: its executor reads its own ResourceAction.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podshed.metadata" (list . "podshed-actions-executor") }}
rules:
  - {apiGroups: [podshed.dev], resources: [resourceactions], verbs: [get]}
---
# Part of the built-in roles admin and edit, which may impersonate their namespace's accounts already.
# Not of view, because a manifest can hold a Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podshed.metadata" (list . "podshed-actions-requester") }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [podshed.dev]
    resources: [resourceactions]
    verbs: [create, get, list, watch, update, patch, delete, deletecollection]
---
# Kubernetes lets people grant only what they hold, and the built-in role admin lacks this verb.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podshed.metadata" (list . "podshed-actions-grantor") }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [use]}
{{- end }}
