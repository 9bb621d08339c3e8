{{- $namespace := .Release.Namespace }}
{{- if not .Values.certManager.enabled }}
# The recorder fills this in. It has no data here, so applying the chart again leaves it alone.
apiVersion: v1
kind: Secret
{{ include "podshed.metadata" (list . "podshed-tls" $namespace) }}
type: Opaque
{{- else }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podshed.metadata" (list . "podshed-tls" $namespace) }}
spec:
  secretName: podshed-tls
  dnsNames:
    - podshed-recorder.{{ $namespace }}.svc
    - podshed-recorder.{{ $namespace }}.svc.cluster.local
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" "podshed-ca") | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podshed.metadata" (list . "podshed-self-signed" $namespace) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "podshed.metadata" (list . "podshed-ca" $namespace) }}
spec:
  secretName: podshed-ca
  commonName: podshed CA
  isCA: true
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: podshed-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "podshed.metadata" (list . "podshed-ca" $namespace) }}
spec:
  ca: {secretName: podshed-ca}
{{- end }}
{{- end }}
