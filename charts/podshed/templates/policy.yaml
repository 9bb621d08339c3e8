{{- /* What a JSON schema can't say. */}}
{{- $names := dict }}
{{- range $terms := prepend (.Values.policy.rules | default list) .Values.policy }}
  {{- with $terms.name }}
    {{- if hasKey $names . }}{{ fail (printf "policy.rules: two rules are called %q" .) }}{{ end }}
    {{- $_ := set $names . true }}
  {{- end }}
  {{- range $key := list "linger" "maxSession" "maxHold" "forceAfter" "keystoneForceAfter" }}
    {{- include "podshed.checkDuration" (list (printf "policy: %s" $key) (get $terms $key | default "")) }}
  {{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "podshed.metadata" (list . "podshed-policy" .Release.Namespace) }}
data:
  policy.json: {{ toJson .Values.policy | quote }}
