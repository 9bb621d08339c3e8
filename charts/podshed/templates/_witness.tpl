{{/* The witness's settings, as YAML. `helm upgrade --reuse-values` doesn't take new defaults from values.yaml. */}}
{{- define "podshed.witness" -}}
{{- $given := .Values.witness | default dict -}}
enabled: {{ dig "enabled" false $given }}
notice: {{ dig "notice" true $given }}
image: {{ $given.image | default "docker.io/library/busybox:1.37.0-musl" | quote }}
{{- end }}

{{/* Each witness carries this in its pod's spec, so comments and indentation are left out. $ is doubled. */}}
{{- define "podshed.witness.script" -}}
{{- $parts := list }}
{{- range list "witness/findings.awk" "witness/watch.sh" }}
  {{- $text := $.Files.Get . | replace "\r" "" }}
  {{- $parts = append $parts (regexReplaceAll "(?m)^ *(#.*)?\n|^ +" $text "") }}
{{- end }}
{{- printf "findings='%s'\n%s" (first $parts) (last $parts) | trim | replace "$" "$$" }}
{{- end }}
