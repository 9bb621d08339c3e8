{{- if .Values.actions.enabled }}
{{- $controller := printf "system:serviceaccount:%s:podshed-actions" .Release.Namespace }}
# Whoever may create any pod may use every account of its namespace. This narrows the controller's right to
# one pod. Fields are listed by what is allowed, so one that a later Kubernetes adds is refused too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "podshed.metadata" (list . "podshed-actions-pods") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: is-the-controller
      expression: request.userInfo.username == {{ $controller | squote }}
  variables:
    - {name: metadata, expression: dyn(object.metadata)}
    - {name: spec, expression: dyn(object.spec)}
    - {name: container, expression: "variables.spec.containers[0]"}
    - {name: action, expression: "variables.metadata.ownerReferences[0]"}
    - name: strayKeys
      expression: >-
        (variables.metadata.?labels.orValue({}).map(key, key) +
         variables.metadata.?annotations.orValue({}).map(key, key)).filter(key, !(key in [
          'app.kubernetes.io/name', 'app.kubernetes.io/component', 'action.podshed.dev/uid',
          'sidecar.istio.io/inject', 'istio.io/dataplane-mode', 'kuma.io/sidecar-injection',
          'linkerd.io/inject', 'consul.hashicorp.com/connect-inject', 'kubernetes.io/limit-ranger'
          {{- range .Values.actions.executor.injectedKeys }}, {{ toJson . }}{{ end }}]))
    - name: strayFields
      expression: >-
        variables.spec.filter(field, !(field in [
          'containers', 'volumes', 'serviceAccountName', 'serviceAccount', 'automountServiceAccountToken',
          'securityContext', 'restartPolicy', 'terminationGracePeriodSeconds', 'enableServiceLinks',
          'nodeSelector', 'tolerations', 'dnsPolicy', 'schedulerName', 'imagePullSecrets',
          'priority', 'priorityClassName', 'preemptionPolicy'])) +
        variables.container.filter(field, !(field in [
          'name', 'image', 'imagePullPolicy', 'command', 'args', 'resources', 'volumeMounts', 'startupProbe',
          'securityContext', 'terminationMessagePath', 'terminationMessagePolicy']))
  validations:
    - expression: >-
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace)
        .name(variables.spec.serviceAccountName).check('use').allowed()
      messageExpression: >-
        'namespace ' + request.namespace + ' has not granted {{ $controller }} the verb "use" on service account ' +
        string(variables.spec.serviceAccountName)
      reason: Forbidden
    - expression: >-
        size(variables.metadata.?ownerReferences.orValue([])) == 1 &&
        variables.action.kind == 'ResourceAction' && variables.action.apiVersion.startsWith('podshed.dev/') &&
        variables.metadata.name == 'podshed-action-' + variables.action.uid &&
        !has(variables.metadata.finalizers) &&
        variables.metadata.labels['app.kubernetes.io/name'] == 'podshed' &&
        variables.metadata.labels['app.kubernetes.io/component'] == 'executor' &&
        variables.metadata.labels['action.podshed.dev/uid'] == variables.action.uid
      message: an executor's pod is owned by one ResourceAction, and is named and labelled after it
      reason: Forbidden
    - expression: size(variables.strayKeys) == 0
      messageExpression: >-
        'an executor\'s pod may not have the label or annotation ' + string(variables.strayKeys[0]) +
        '. If a webhook adds it, list it in the chart value actions.executor.injectedKeys'
      reason: Forbidden
    - expression: size(variables.strayFields) == 0
      messageExpression: "'an executor\\'s pod may not set ' + string(variables.strayFields[0])"
      reason: Forbidden
    - expression: >-
        size(variables.spec.containers) == 1 &&
        variables.container.image == {{ include "podshed.image" . | toJson }}
      message: {{ printf "an executor's pod has one container, with the image %s" (include "podshed.image" .) | quote }}
      reason: Forbidden
    - expression: >-
        variables.container.?command.orValue([]) == ['podshed', 'action', 'run'] &&
        variables.container.?args.orValue([]) == [
          '--name', string(variables.action.name), '--uid', string(variables.action.uid),
          '--account', string(variables.spec.serviceAccountName)] &&
        variables.container.terminationMessagePath == '/dev/termination-log' &&
        has(variables.container.startupProbe.tcpSocket) && !has(variables.container.startupProbe.tcpSocket.host)
      message: an executor's pod runs only podshed action run, for its own action and account
      reason: Forbidden
    - expression: >-
        size(variables.spec.volumes) == 1 && has(variables.spec.volumes[0].projected) &&
        variables.spec.volumes[0].projected.sources.all(source, size(source) == 1 && (
          (has(source.serviceAccountToken) && source.serviceAccountToken.path == 'token' &&
           !has(source.serviceAccountToken.audience)) ||
          (has(source.configMap) && source.configMap.name == 'kube-root-ca.crt' &&
           source.configMap.items == [{'key': 'ca.crt', 'path': 'ca.crt'}]) ||
          (has(source.downwardAPI) && source.downwardAPI.items.all(item,
           item.path == 'namespace' && item.fieldRef.fieldPath == 'metadata.namespace')))) &&
        variables.container.volumeMounts.all(mount, size(mount) == 3 && mount.readOnly &&
          mount.mountPath == '/var/run/secrets/kubernetes.io/serviceaccount')
      message: an executor's pod has no volume but its account's token
      reason: Forbidden
    - expression: >-
        size(variables.spec.securityContext) == 4 && variables.spec.securityContext.runAsNonRoot &&
        variables.spec.securityContext.runAsUser == 65532 && variables.spec.securityContext.runAsGroup == 65532 &&
        variables.spec.securityContext.seccompProfile.type == 'RuntimeDefault' &&
        size(variables.container.securityContext) == 3 &&
        variables.container.securityContext.readOnlyRootFilesystem &&
        !variables.container.securityContext.allowPrivilegeEscalation &&
        variables.container.securityContext.capabilities == {'drop': ['ALL']} &&
        !variables.spec.?priorityClassName.orValue('').startsWith('system-')
      message: an executor's pod has no privileges
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "podshed.metadata" (list . "podshed-actions-deletions") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
      - {apiGroups: [podshed.dev], apiVersions: ["*"], resources: [resourceactions], operations: [DELETE]}
  matchConditions:
    - name: is-the-controller
      expression: request.userInfo.username == {{ $controller | squote }}
  variables:
    - {name: old, expression: dyn(oldObject)}
  validations:
    - expression: >-
        request.resource.resource != 'pods' ||
        variables.old.metadata.name ==
        'podshed-action-' + variables.old.metadata.?labels[?'action.podshed.dev/uid'].orValue('')
      message: the controller may delete no pod but an executor's
      reason: Forbidden
    - expression: >-
        request.resource.resource == 'pods' ||
        (has(variables.old.spec.ttlSecondsAfterFinished) && variables.old.?status.?finishedAt.hasValue())
      message: the controller may delete only a finished action that has a time to live
      reason: Forbidden
{{- range list "pods" "deletions" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "podshed.metadata" (list $ (print "podshed-actions-" .)) }}
spec:
  policyName: podshed-actions-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
