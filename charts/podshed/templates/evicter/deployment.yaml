{{- define "podshed.evicter.env" }}
PODSHED_SETTLE: {{ quote .Values.settle }}
PODSHED_NAMESPACES: {{ join "," .Values.namespaces | quote }}
PODSHED_VERIFY_KUBELETS: {{ quote .Values.evicter.verifyKubelets }}
{{- end }}

{{- $env := include "podshed.evicter.env" . | fromYaml }}
{{- $witness := include "podshed.witness" . | fromYaml }}
{{- $witnessEnv := dict "PODSHED_WITNESS_IMAGE" $witness.image "PODSHED_WITNESS_NOTICE" $witness.notice
  "PODSHED_WITNESS_SCRIPT" (include "podshed.witness.script" .) }}
{{- $history := include "podshed.history.evicter" . | fromYaml }}
{{- include "podshed.deployment" (dict "root" . "component" "evicter" "volumes" $history.volumes
  "volumeMounts" $history.volumeMounts "env" (merge ($witness.enabled | ternary $witnessEnv dict) $history.env $env)) }}
{{- /* Whatever applies the output of `helm template` would run this Job at once, so it is left out there. */}}
{{- if include "podshed.live" . }}
---
# Gives pods that are in a surge back to their ReplicaSets.
apiVersion: batch/v1
kind: Job
{{ include "podshed.metadata" (list . "podshed-stand-down" .Release.Namespace) }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  activeDeadlineSeconds: 120
  backoffLimit: 2
  ttlSecondsAfterFinished: 3600
  template:
    {{- include "podshed.pod" (dict "root" . "component" "stand-down" "account" "podshed-evicter" "env" $env
      "args" (list "evicter" "--stand-down") "resources" .Values.evicter.resources) | nindent 4 }}
      restartPolicy: Never
{{- end }}
