{{- if .Values.actions.enabled }}
{{- $env := dict
  "PODSHED_IMAGE" (include "podshed.image" .)
  "PODSHED_IMAGE_PULL_POLICY" .Values.image.pullPolicy
  "PODSHED_EXECUTOR" (pick .Values.actions.executor "resources" "nodeSelector" "tolerations" | toJson)
  "PODSHED_MAX_RUNNING_PER_NAMESPACE" (int .Values.actions.maxRunningPerNamespace) }}
{{- include "podshed.deployment" (dict "root" . "component" "actions" "env" $env) }}
{{- end }}
