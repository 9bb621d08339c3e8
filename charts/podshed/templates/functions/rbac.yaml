{{- if .Values.functions.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "podshed.metadata" (list $ "podshed-functions" .Values.functions.namespace) }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, delete]
  # Exec over a WebSocket begins as a GET.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [podshed-no-network]
    verbs: [get]
  {{- with .Values.functions.pullSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
{{- with .Values.functions.brokers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "podshed.metadata" (list $ "podshed-functions" $.Values.functions.namespace) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podshed-functions
subjects:
  {{- range . }}
  - kind: ServiceAccount
    name: {{ .name | quote }}
    namespace: {{ .namespace | quote }}
  {{- end }}
{{- end }}
{{- end }}
