# RBAC can't confine `patch` or `delete` to a few keys or pods. These policies do, for podshed's own accounts.
{{ include "podshed.admissionPolicy" (list . "podshed-own-changes") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: podshed
      expression: >-
        {{ include "podshed.comesFrom" (list . "recorder" "evicter") }}
  variables:
    {{- include "podshed.changes" . | trim | nindent 4 }}
    {{- include "podshed.beyondMarks" . | trim | nindent 4 }}
    - name: evicter
      expression: >-
        {{ include "podshed.comesFrom" (list . "evicter") }}
  validations:
    - expression: >-
        variables.changedLabels.all(key, key == 'podshed.dev/session' || key in variables.injected ||
          key == 'podshed.dev/surge' && variables.labelFollowsSurge ||
          variables.evicter && (key == 'podshed.dev/taint' ||
            key == 'pod-template-hash' && (variables.surgeBegins || variables.surgeUndone)))
      messageExpression: >-
        'podshed may change no label but its marks; this changes ' + variables.changedLabels.join(', ') +
        '. If a mutating webhook adds one, list it in the chart value injectedKeys'
      reason: Forbidden
    - expression: >-
        variables.changedAnnotations.all(key, key.startsWith('session.podshed.dev/') ||
          key in ['podshed.dev/state', 'podshed.dev/evict-at', 'podshed.dev/blocked'] ||
          key in variables.injected ||
          key == 'podshed.dev/done-by' && !(key in variables.annotations) ||
          variables.evicter && (key == 'podshed.dev/reason' ||
            key == 'podshed.dev/hold-until' && key in variables.oldAnnotations ||
            key.startsWith('podshed.dev/hold-') && variables.annotations[?key].orValue('') == '' ||
            key == 'controller.kubernetes.io/pod-deletion-cost' &&
              variables.annotations[?key].orValue('') == '-2147483648' && variables.state.contains('"claimedUntil"') ||
            key in variables.unshielded ||
            key in variables.shield && !(key in variables.oldAnnotations) &&
              variables.surgeBegins && variables.annotations[key] == variables.shield[key]))
      messageExpression: >-
        'podshed may change no annotation but its marks; this changes ' +
        variables.changedAnnotations.join(', ') +
        '. If a mutating webhook adds one, list it in the chart value injectedKeys'
      reason: Forbidden
    # Or an account could note any value, and have it restored as the label.
    - expression: >-
        variables.noted in ['', variables.oldNoted] ||
        variables.evicter && variables.oldHash != '' && variables.surgeBegins
      message: podshed may note no pod-template-hash but the one that it removes
      reason: Forbidden
    - expression: >-
        {{- include "podshed.sameOwnership" . | nindent 8 }}
      message: podshed may not change a pod's owners or finalizers
      reason: Forbidden
    - expression: >-
        object.spec == oldObject.spec ||
        variables.evicter && 'podshed.dev/keystone' in variables.oldLabels &&
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Job') &&
        [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field, field == 'activeDeadlineSeconds' ||
          dyn(object.spec)[?field] == dyn(oldObject.spec)[?field]))
      message: podshed may not change a pod's spec, except the deadline of a Job's pod that has a keystone
      reason: Forbidden
---
# An Eviction doesn't show its pod to admission, so only deletion can be confined like this.
{{ include "podshed.admissionPolicy" (list . "podshed-deletions") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [pods]
  matchConditions:
    - name: evicter
      expression: >-
        {{ include "podshed.comesFrom" (list . "evicter") }}
  validations:
    - expression: >-
        ['podshed.dev/session', 'podshed.dev/taint', 'podshed.dev/surge'].exists(key,
          key in oldObject.metadata.?labels.orValue({}))
      message: podshed may delete no pod but a marked one
      reason: Forbidden
---
{{ include "podshed.admissionPolicy" (list . "podshed-webhooks") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  matchConditions:
    - name: recorder
      expression: >-
        {{ include "podshed.comesFrom" (list . "recorder") }}
  variables:
    - name: webhooks
      expression: dyn(object.?webhooks.orValue([]))
    - name: oldWebhooks
      expression: dyn(oldObject.?webhooks.orValue([]))
  validations:
    - expression: >-
        {{- include "podshed.sameOwnership" . | nindent 8 }} &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        variables.webhooks.map(hook, hook.name) == variables.oldWebhooks.map(hook, hook.name) &&
        variables.webhooks.all(hook, variables.oldWebhooks.exists(old,
          size(hook) == size(old) &&
          hook.all(field, field == 'clientConfig' || hook[?field] == old[?field]) &&
          hook.clientConfig.?service == old.clientConfig.?service &&
          hook.clientConfig.?url == old.clientConfig.?url))
      message: the recorder may change nothing but caBundle
      reason: Forbidden
