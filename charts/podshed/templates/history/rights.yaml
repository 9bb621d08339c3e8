{{- if (include "podshed.history" . | fromYaml).enabled }}
# These are kept along with the CRD, so that the records stay readable and guarded.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "podshed.metadata" (list . "podshed-history") }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  annotations: {{- include "podshed.keep" . | nindent 4 }}
rules:
  - apiGroups: [podshed.dev]
    resources: [podrecords]
    verbs: [get, list, watch]
---
# A namespace's admin may hold a wildcard. A right in all namespaces is a cluster administrator's, a restore's,
# or that of the controller that deletes namespaces.
{{ include "podshed.admissionPolicy" (list . "podshed-records" "kept") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [podshed.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [podrecords]
  matchConditions:
    - name: not-podshed
      expression: >-
        !({{ include "podshed.comesFrom" (list . "recorder" "evicter") }})
  validations:
    - expression: >-
        authorizer.group('podshed.dev').resource('podrecords').check(request.operation.lowerAscii()).allowed()
      message: only podshed writes PodRecords. Creating, changing or deleting one takes that right in all namespaces
      reason: Forbidden
{{- end }}
