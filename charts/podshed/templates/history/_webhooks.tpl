{{/* The webhooks that learn who is behind a change. They refuse nothing. Takes (list $ KEY). */}}
{{- define "podshed.history.webhooks" }}
{{- $root := first . }}
{{- $call := printf "%s\nsideEffects: NoneOnDryRun\ntimeoutSeconds: 5\nfailurePolicy: Ignore"
  (include "podshed.callRecorder" (list $root "/history" (last .))) }}
{{- $others := printf "- {name: not-podshed, expression: %q}"
  (printf "!(%s)" (include "podshed.comesFrom" (list $root "recorder" "evicter"))) }}
- name: pauses.podshed.dev
  {{- $call | nindent 2 }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [configmaps], scope: "*"}
  matchConditions:
    - name: the-state
      expression: >-
        request.namespace == '{{ $root.Release.Namespace }}' &&
        (oldObject == null ? object : oldObject).metadata.?name.orValue('') == 'podshed-state'
    {{- $others | nindent 4 }}
{{- if (include "podshed.history" $root | fromYaml).enabled }}
{{- /* A selector can't say "or". It matches if either the old or the new pod does. */}}
{{- range $name, $selector := dict
  "entered" "[{key: podshed.dev/session, operator: Exists}]"
  "tainted" "[{key: podshed.dev/taint, operator: Exists}, {key: podshed.dev/session, operator: DoesNotExist}]" }}
- name: {{ $name }}.history.podshed.dev
  {{- $call | nindent 2 }}
  objectSelector:
    matchExpressions: {{ $selector }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status], scope: "*"}
    - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods], scope: "*"}
  {{- include "podshed.matchConditions" (list $root (include "podshed.history.changesMarks" $root)) | nindent 2 }}
{{- end }}
# An Eviction doesn't show its pod, so this one is called for all of them.
- name: evictions.history.podshed.dev
  {{- $call | nindent 2 }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: "*"}
  {{- include "podshed.matchConditions" (list $root $others) | nindent 2 }}
{{- end }}
{{- end }}

{{- define "podshed.history.changesMarks" -}}
# The kubelet's updates end here. Every condition is evaluated, so this is one, to keep an exec's patch quick.
- name: may-change-marks
  expression: >-
    !({{ include "podshed.comesFrom" (list . "recorder" "evicter") }}) && (
    object == null || object.metadata.?labels != oldObject.metadata.?labels ||
    object.metadata.?annotations != oldObject.metadata.?annotations)
{{- end }}
