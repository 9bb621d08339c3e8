{{- $env := dict "PODSHED_NAMESPACES" (join "," .Values.namespaces) }}
{{- $_ := set $env "PODSHED_CLIENT_CA" .Values.recorder.clientCA }}
{{- $_ := set $env "PODSHED_ENTERED_NAMESPACES" (join "," .Values.monitoring.enteredNamespaces) }}
{{- $port := include "podshed.recorder.port" . | int }}
{{- $metricsPort := include "podshed.recorder.metricsPort" . | int }}
{{- if eq $port $metricsPort }}
{{- fail (printf "recorder.port and recorder.metricsPort are both %d. Give each a port of its own." $port) }}
{{- end }}
{{- $_ := set $env "PODSHED_HTTPS_PORT" $port }}
{{- $_ := set $env "PODSHED_PORT" $metricsPort }}
{{- $volumes := list }}
{{- $mounts := list }}
{{- if .Values.functions.enabled }}
  {{- $_ := set $env "PODSHED_FUNCTION_NAMESPACE" .Values.functions.namespace }}
{{- end }}
{{- if .Values.argocd.enabled }}
  {{- $_ := set $env "PODSHED_ARGOCD_NAMESPACE" .Values.argocd.namespace }}
  {{- $_ := set $env "PODSHED_ARGOCD_SELECTOR" .Values.argocd.selector }}
  {{- $_ := set $env "PODSHED_ARGOCD_USERS" (join "," .Values.argocd.users) }}
  {{- with .Values.argocd.hubSecretName }}
    {{- $_ := set $env "PODSHED_ARGOCD_KUBECONFIG" "/etc/podshed/argocd-hub/kubeconfig" }}
    {{- $volumes = append $volumes (dict "name" "argocd-hub" "secret" (dict "secretName" . "optional" true)) }}
    {{- $mounts = append $mounts (dict "name" "argocd-hub" "mountPath" (dir $env.PODSHED_ARGOCD_KUBECONFIG)) }}
  {{- end }}
{{- end }}
{{- with .Values.audit.secretName }}
  {{- $_ := set $env "PODSHED_AUDIT_TOKEN_DIR" "/etc/podshed/audit-tokens" }}
  {{- $volumes = append $volumes (dict "name" "audit-tokens" "secret" (dict "secretName" . "optional" true)) }}
  {{- $mounts = append $mounts (dict "name" "audit-tokens" "mountPath" $env.PODSHED_AUDIT_TOKEN_DIR) }}
{{- end }}
{{- if .Values.certManager.enabled }}
  {{- $_ := set $env "PODSHED_TLS_DIR" "/etc/podshed/tls" }}
  {{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" "podshed-tls")) }}
  {{- $mounts = append $mounts (dict "name" "tls" "mountPath" $env.PODSHED_TLS_DIR) }}
{{- end }}
{{- /* Execs that are sent to a frozen recorder go unrecorded, so it leaves its Service after 7 s at most. */}}
{{- $readiness := dict "periodSeconds" 1 "timeoutSeconds" 3 "failureThreshold" 2 }}
{{- include "podshed.deployment" (dict "root" . "component" "recorder" "env" $env "volumes" $volumes
  "volumeMounts" $mounts "ports" (list (dict "name" "https" "containerPort" $port)) "metricsPort" $metricsPort
  "readiness" $readiness "hostNetwork" .Values.hostNetwork) }}
---
apiVersion: v1
kind: Service
{{ include "podshed.metadata" (list . "podshed-recorder" .Release.Namespace) }}
spec:
  {{- with .Values.recorder.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    app.kubernetes.io/name: podshed
    app.kubernetes.io/component: recorder
  ports:
    - {name: https, port: 443, targetPort: https}
