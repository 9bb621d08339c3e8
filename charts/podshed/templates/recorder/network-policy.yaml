{{- if .Values.networkPolicy.enabled }}
{{- if not .Values.networkPolicy.from }}
{{- fail "networkPolicy.from is empty, which would admit everybody. List the API server's addresses." }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "podshed.metadata" (list . "podshed-recorder" .Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: podshed
      app.kubernetes.io/component: recorder
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ include "podshed.recorder.port" . }}}]
      from: {{ toJson .Values.networkPolicy.from }}
    - ports: [{port: {{ include "podshed.recorder.metricsPort" . }}}]
{{- end }}
