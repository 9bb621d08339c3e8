{{- $monitoring := .Values.monitoring }}
{{- $metadata := include "podshed.metadata" (list . "podshed" .Release.Namespace) | fromYaml }}
{{- $_ := merge $metadata.metadata.labels ($monitoring.labels | default dict) }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
{{ include "podshed.metadata" (list . "podshed-metrics" .Release.Namespace) }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: podshed
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ toYaml $metadata }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: podshed
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ toYaml $metadata }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ merge (dict "metadata" (dict "name" "podshed-dashboard")) $metadata (dict "metadata" (dict "labels" (dict "grafana_dashboard" "1"))) | toYaml }}
data:
  podshed.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
