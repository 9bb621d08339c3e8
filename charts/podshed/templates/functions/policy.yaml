{{- if .Values.functions.enabled }}
# The recorder passes over an exec into a function pod by the user who created it. This keeps that claim true.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "podshed.metadata" (list $ "podshed-functions") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Values.functions.namespace | quote }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # A patch of the status can change labels and annotations too.
        resources: [pods, pods/status]
  variables:
    - name: creator
      expression: object.metadata.?annotations[?'podshed.dev/created-by']
  validations:
    - expression: >-
        request.operation != 'CREATE' ||
        variables.creator.orValue(request.userInfo.username) == request.userInfo.username
      message: podshed.dev/created-by must be your own user name
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || (
          variables.creator == oldObject.metadata.?annotations[?'podshed.dev/created-by'] &&
          ['podshed.dev/function', 'podshed.dev/network'].all(key,
            object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
      message: podshed.dev/created-by, podshed.dev/function and podshed.dev/network can't be changed
      reason: Forbidden
    # A cache's claim holds the folders of several projects. Only the init container, which makes them, sees all.
    - expression: >-
        request.operation != 'CREATE' || !object.metadata.?labels[?'podshed.dev/function'].hasValue() ||
        object.spec.?volumes.orValue([]).all(volume, !has(volume.ephemeral) && (
          !has(volume.persistentVolumeClaim) || object.spec.containers.all(container,
            container.?volumeDevices.orValue([]).size() == 0 &&
            container.?volumeMounts.orValue([]).all(mount,
              mount.name != volume.name || mount.?subPath.orValue('').matches('^[^./][^/]*/[^./][^/]*$')))))
      message: a function may mount only a cache's folder (a subPath NAME/OWNER) of an existing claim
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "podshed.metadata" (list $ "podshed-functions") }}
spec:
  policyName: podshed-functions
  validationActions: [Deny]
{{- end }}
