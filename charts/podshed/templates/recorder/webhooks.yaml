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

{{- define "podshed.waysIn" -}}
sideEffects: NoneOnDryRun
timeoutSeconds: 10
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CONNECT]
    resources: [pods/exec, pods/attach]
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [UPDATE]
    resources: [pods/ephemeralcontainers]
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

{{- $system := list .Release.Namespace "kube-system" | uniq -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "podshed.webhookMetadata" . }}
webhooks:
  - name: sessions.podshed.dev
    {{- include "podshed.callRecorder" (list . (.Values.strict | ternary "/sessions/strict" "/sessions") $key) | nindent 4 }}
    {{- include "podshed.waysIn" . | nindent 4 }}
    failurePolicy: {{ .Values.strict | ternary "Fail" "Ignore" }}
    namespaceSelector:
      matchExpressions:
        - {{ include "podshed.inScope" . }}
  {{- if .Values.strict }}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $system }}}
  # Whoever repairs podshed or the cluster must get in while the recorder is down.
  - name: system.sessions.podshed.dev
    {{- include "podshed.callRecorder" (list . "/sessions" $key) | nindent 4 }}
    {{- include "podshed.waysIn" . | nindent 4 }}
    failurePolicy: Ignore
    namespaceSelector:
      matchExpressions:
        - {{ include "podshed.inScope" . }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $system }}}
  {{- end }}
  # Warns of a mistake in a keystone or finish-with. It refuses nothing.
  - name: mistakes.podshed.dev
    {{- include "podshed.callRecorder" (list . "/mistakes" $key) | nindent 4 }}
    sideEffects: None
    timeoutSeconds: 5
    failurePolicy: Ignore
    namespaceSelector:
      matchExpressions:
        - {{ include "podshed.inScope" . }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers]}
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets, replicasets]
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
    matchConditions:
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
              key.startsWith('keystone.podshed.dev/') || key in ['podshed.dev/keystone', 'podshed.dev/finish-with'])))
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
    namespaceSelector:
      matchExpressions:
        - {{ include "podshed.inScope" . }}
    objectSelector:
      matchExpressions:
        - {key: podshed.dev/finish-with, operator: Exists}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
