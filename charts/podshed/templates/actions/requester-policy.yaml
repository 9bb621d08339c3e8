{{- if .Values.actions.enabled }}
# Kept for as long as the CRD is. Otherwise an action created while the part is off could name any account,
# and would be carried out when the part comes back.
{{ include "podshed.admissionPolicy" (list . "podshed-actions-requester" "kept") }}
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
{{- end }}
