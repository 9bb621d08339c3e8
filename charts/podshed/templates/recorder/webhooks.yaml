{{- define "podshed.webhookMetadata" -}}
{{ include "podshed.metadata" (list . "podshed") }}
{{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/podshed-tls
{{- end }}
{{- end }}

{{- /* Takes (list $ PATH KEY). There is no caBundle, so applying the chart again keeps the one that is there. */}}
{{- define "podshed.callRecorder" -}}
admissionReviewVersions: [v1]
clientConfig:
  service:
    name: podshed-recorder
    namespace: {{ quote (first .).Release.Namespace }}
    path: {{ index . 1 }}{{ with last . }}/key-{{ . }}{{ end }}
{{- end }}

{{- /* Each rule spells out its default scope. Rules are one value to a server-side apply, which else sees a conflict. */}}
{{- define "podshed.waysIn" -}}
sideEffects: NoneOnDryRun
timeoutSeconds: 10
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CONNECT]
    resources: [pods/exec, pods/attach]
    scope: "*"
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [UPDATE]
    resources: [pods/ephemeralcontainers]
    scope: "*"
{{- end }}

{{- /*
A webhook's matchConditions: the chart's `namespaces`, and then those given as YAML text. Takes (list $ TEXT).
There is no namespaceSelector, since AKS adds terms to it, and whoever applies the chart would remove them again.
*/}}
{{- define "podshed.matchConditions" -}}
{{- $namespaces := (first .).Values.namespaces }}
{{- if or $namespaces (last .) -}}
matchConditions:
  {{- with $namespaces }}
  - name: in-scope
    expression: {{ printf "request.namespace in %s" (toJson .) | quote }}
  {{- end }}
  {{- with last . }}
  {{- . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "podshed.mistakeConditions" -}}
# Nobody reads the warnings that a controller gets.
- name: not-made-by-a-controller
  expression: >-
    !has(object.metadata.ownerReferences) ||
    !object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller)
- name: has-our-keys
  expression: >-
    (has(object.spec.jobTemplate)
      ? [object, object.spec.jobTemplate, object.spec.jobTemplate.spec.template]
      : has(object.spec.template) ? [object, object.spec.template] : [object]
    ).exists(o, has(o.metadata) && (
      has(o.metadata.labels) &&
        ('podshed.dev/keystone' in o.metadata.labels || 'podshed.dev/finish-with' in o.metadata.labels) ||
      has(o.metadata.annotations) && o.metadata.annotations.exists(key,
        key.startsWith('keystone.podshed.dev/') || key == 'podshed.dev/keystone' ||
        key.startsWith('podshed.dev/finish-with'))))
{{- end }}

{{- /* Made up once, and only where Helm can read it back: `helm template` must give the same bytes each time. */}}
{{- $key := .Values.recorder.webhookKey }}
{{- if and (not $key) (include "podshed.live" .) }}
  {{- $stored := lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" "podshed" }}
  {{- range $stored.webhooks }}
    {{- $key = dig "clientConfig" "service" "path" "" . | regexFind "/key-[a-z0-9]+$" | trimPrefix "/key-" }}
  {{- end }}
  {{- $key = $key | default (randAlphaNum 32 | lower) }}
{{- end }}

{{- $isSystem := printf "request.namespace in %s" (list .Release.Namespace "kube-system" | uniq | toJson) }}
{{- /* A witness is no session, and an admission policy lets the evicter add nothing else. */}}
{{- $isWitness := printf "request.operation == 'UPDATE' && %s" (include "podshed.comesFrom" (list . "evicter")) }}
{{- $anywhere := printf "- {name: not-a-witness, expression: %q}" (printf "!(%s)" $isWitness) }}
{{- $system := printf "- {name: system, expression: %q}\n%s" $isSystem $anywhere }}
{{- $others := printf "- {name: not-system, expression: %q}\n%s" (printf "!(%s)" $isSystem) $anywhere -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "podshed.webhookMetadata" . }}
webhooks:
  - name: sessions.podshed.dev
    {{- include "podshed.callRecorder" (list . (.Values.strict | ternary "/sessions/strict" "/sessions") $key) | nindent 4 }}
    {{- include "podshed.waysIn" . | nindent 4 }}
    failurePolicy: {{ .Values.strict | ternary "Fail" "Ignore" }}
    {{- include "podshed.matchConditions" (list . (.Values.strict | ternary $others $anywhere)) | nindent 4 }}
  {{- if .Values.strict }}
  # Whoever repairs podshed or the cluster must get in while the recorder is down.
  - name: system.sessions.podshed.dev
    {{- include "podshed.callRecorder" (list . "/sessions" $key) | nindent 4 }}
    {{- include "podshed.waysIn" . | nindent 4 }}
    failurePolicy: Ignore
    {{- include "podshed.matchConditions" (list . $system) | nindent 4 }}
  {{- end }}
  # Keeps all but admins from a quarantined pod, by the ways that an admission policy can't judge.
  - name: quarantine.podshed.dev
    {{- include "podshed.callRecorder" (list . "/quarantine" $key) | nindent 4 }}
    sideEffects: None
    timeoutSeconds: 5
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/portforward, pods/proxy], scope: "*"}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: "*"}
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [networkpolicies], scope: "*"}
    {{- include "podshed.matchConditions" (list . (printf "- {name: not-the-evicter, expression: %q}"
      (printf "!(%s)" (include "podshed.comesFrom" (list . "evicter"))))) | nindent 4 }}
  # Warns of a mistake in a keystone or finish-with. It refuses nothing.
  - name: mistakes.podshed.dev
    {{- include "podshed.callRecorder" (list . "/mistakes" $key) | nindent 4 }}
    sideEffects: None
    timeoutSeconds: 5
    failurePolicy: Ignore
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers], scope: "*"}
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets, replicasets]
        scope: "*"
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: "*"}
    {{- include "podshed.matchConditions" (list . (include "podshed.mistakeConditions" .)) | nindent 4 }}
  {{- include "podshed.history.webhooks" (list . $key) | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "podshed.webhookMetadata" . }}
webhooks:
  - name: finish-with.podshed.dev
    {{- include "podshed.callRecorder" (list . "/finish-with" $key) | nindent 4 }}
    sideEffects: None
    timeoutSeconds: 10
    failurePolicy: Ignore
    # A mesh's injector may add its proxy after the first call.
    reinvocationPolicy: IfNeeded
    {{- include "podshed.matchConditions" (list . "") | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: podshed.dev/finish-with, operator: Exists}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
