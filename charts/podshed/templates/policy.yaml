{{- /* What a JSON schema can't say. */}}
{{- $seconds := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 }}
{{- $names := dict }}
{{- range $terms := prepend (.Values.policy.rules | default list) .Values.policy }}
  {{- with $terms.name }}
    {{- if hasKey $names . }}{{ fail (printf "policy.rules: two rules are called %q" .) }}{{ end }}
    {{- $_ := set $names . true }}
  {{- end }}
  {{- range $key := list "linger" "maxSession" "maxHold" "forceAfter" "keystoneForceAfter" }}
    {{- $total := 0.0 }}
    {{- range regexFindAll "[0-9.]+[a-z]+" (get $terms $key | default "") -1 }}
      {{- $total = mulf (regexFind "[0-9.]+" .) (get $seconds (regexFind "[a-z]+" .)) | addf $total }}
    {{- end }}
    {{- if gt $total (mulf 3650 86400) }}
      {{- fail (printf "policy: %s: %s is longer than 3650d" $key (get $terms $key)) }}
    {{- end }}
  {{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "podshed.metadata" (list . "podshed-policy" .Release.Namespace) }}
data:
  policy.json: {{ toJson .Values.policy | quote }}
