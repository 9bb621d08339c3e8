{{- if .Values.functions.enabled }}
{{- $namespace := .Values.functions.namespace }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "functions.namespace can't be the release's namespace: a broker may exec into every pod there" }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace | quote }}
  labels:
    {{- include "podshed.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ .Values.functions.podSecurity }}
    istio-injection: disabled
{{- with .Values.functions.quota }}
---
apiVersion: v1
kind: ResourceQuota
{{ include "podshed.metadata" (list $ "podshed-functions" $namespace) }}
spec:
  hard:
    {{- toYaml . | nindent 4 }}
{{- end }}
---
# What `--network none` means. A broker checks this policy before it starts a pod that relies on it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "podshed.metadata" (list $ "podshed-no-network" $namespace) }}
spec:
  podSelector:
    matchLabels:
      podshed.dev/network: none
  policyTypes: [Ingress, Egress]
---
# Exec arrives through the kubelet, so no function needs to be reachable.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "podshed.metadata" (list $ "podshed-no-ingress" $namespace) }}
spec:
  podSelector: {}
  policyTypes: [Ingress]
{{- end }}
