{{- if .Values.actions.enabled }}
# Kept for as long as the CRD is. Otherwise an action created while the part is off could name any account,
# and would be carried out when the part comes back.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "podshed.metadata" (list . "podshed-actions-requester") }}
  annotations: {{- include "podshed.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [podshed.dev], apiVersions: ["*"], resources: [resourceactions], operations: [CREATE]}
  validations:
    - expression: >-
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace)
        .name(object.spec.serviceAccountName).check('impersonate').allowed()
      messageExpression: >-
        request.userInfo.username + ' may not impersonate service account ' + object.spec.serviceAccountName +
        ' in namespace ' + request.namespace + ', and so may not have it carry out an action'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "podshed.metadata" (list . "podshed-actions-requester") }}
  annotations: {{- include "podshed.keep" . | nindent 4 }}
spec:
  policyName: podshed-actions-requester
  validationActions: [Deny]
{{- end }}
