{{- define "podshed.webhookMetadata" -}}
{{ include "podshed.metadata" (list . "podshed") }}
{{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/podshed-tls
{{- end }}
{{- end }}

{{- /* Takes (list $ PATH). There is no caBundle, so applying the chart again keeps the one that is there. */}}
{{- define "podshed.callRecorder" -}}
admissionReviewVersions: [v1]
clientConfig:
  service:
    name: podshed-recorder
    namespace: {{ quote (first .).Release.Namespace }}
    path: {{ last . }}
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

{{- $system := list .Release.Namespace "kube-system" | uniq -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "podshed.webhookMetadata" . }}
webhooks:
  - name: sessions.podshed.dev
    {{- include "podshed.callRecorder" (list . (.Values.strict | ternary "/sessions/strict" "/sessions")) | nindent 4 }}
    {{- include "podshed.waysIn" . | nindent 4 }}
    failurePolicy: {{ .Values.strict | ternary "Fail" "Ignore" }}
    namespaceSelector:
      matchExpressions:
        - {{ include "podshed.inScope" . }}
  {{- if .Values.strict }}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $system }}}
  # Whoever repairs podshed or the cluster must get in while the recorder is down.
  - name: system.sessions.podshed.dev
    {{- include "podshed.callRecorder" (list . "/sessions") | nindent 4 }}
    {{- include "podshed.waysIn" . | nindent 4 }}
    failurePolicy: Ignore
    namespaceSelector:
      matchExpressions:
        - {{ include "podshed.inScope" . }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $system }}}
  {{- end }}
