{{- define "podshed.evicter.podRules" }}
{{- $forces := false }}
{{- range prepend (.Values.policy.rules | default list) .Values.policy }}
  {{- $forces = or $forces .forceAfter .keystoneForceAfter }}
{{- end }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch{{ if $forces }}, delete{{ end }}]
{{- if (include "podshed.witness" . | fromYaml).enabled }}
- apiGroups: [""]
  resources: [pods/ephemeralcontainers]
  verbs: [patch]
{{- end }}
{{- if (include "podshed.history" . | fromYaml).enabled }}
- apiGroups: [podshed.dev]
  resources: [podrecords]
  verbs: [get, list, watch, create, update, delete]
{{- end }}
- apiGroups: [""]
  resources: [pods/eviction, events]
  verbs: [create]
- apiGroups: [""]
  resources: [replicationcontrollers, persistentvolumeclaims]
  verbs: [get]
- apiGroups: [""]
  resources: [services]
  verbs: [list]
- apiGroups: [apps]
  resources: [replicasets, deployments, statefulsets, daemonsets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
{{- end }}

{{- define "podshed.evicter.homeRules" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [podshed-policy, podshed-state, podshed-deferred]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [podshed-deferred]
  verbs: [patch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [podshed-pauses]
  verbs: [get, patch]
# A server-side apply names the object that it creates, so `create` can be confined too.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [podshed-state]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [podshed-metrics]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podshed-evicter]
  verbs: [get, update]
{{- end }}

{{- include "podshed.grant" (dict "root" . "account" "podshed-evicter" "name" "podshed-evicter-pods"
  "rules" (include "podshed.evicter.podRules" .) "namespaces" .Values.namespaces) }}
{{- include "podshed.grant" (dict "root" . "account" "podshed-evicter" "name" "podshed-evicter"
  "rules" (include "podshed.evicter.homeRules" .) "namespaces" (list .Release.Namespace)) }}
{{- include "podshed.grant" (dict "root" . "account" "podshed-evicter" "name" "podshed-evicter-nodes"
  "rules" "- {apiGroups: [''], resources: [nodes], verbs: [get, list]}") }}
---
# A kubelet's certificate often can't be checked, so the token that it is sent is good for nothing else.
apiVersion: v1
kind: ServiceAccount
{{ include "podshed.metadata" (list . "podshed-metrics" .Release.Namespace) }}
automountServiceAccountToken: false
{{- include "podshed.grant" (dict "root" . "account" "podshed-metrics" "name" "podshed-metrics"
  "rules" "- {apiGroups: [''], resources: [nodes/metrics], verbs: [get]}") }}
