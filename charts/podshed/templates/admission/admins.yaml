# The role podshed-admin needs `patch` on pods, with which it could change an image and so run code anywhere.
# This confines it to the marks, in every namespace, since a ClusterRole can be bound in any.
{{ include "podshed.admissionPolicy" (list . "podshed-admins") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    # podshed's own writes are on an exec's path, so they skip the question.
    - name: has-the-admin-role
      expression: >-
        !({{ include "podshed.comesFrom" (list . "recorder" "evicter") }}) &&
        authorizer.group('podshed.dev').resource('marks').namespace(request.namespace).check('confined').allowed()
  variables:
    {{- include "podshed.changes" . | trim | nindent 4 }}
    {{- include "podshed.beyondMarks" . | trim | nindent 4 }}
    # The authorizer doesn't say which role gave `patch`. These two verbs can only come from another.
    - name: hasOwnRights
      expression: >-
        authorizer.group('').resource('pods').namespace(request.namespace).name(request.name)
          .check('update').allowed() ||
        authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
  validations:
    - expression: >-
        variables.hasOwnRights || variables.changedLabels.all(key,
          key in ['podshed.dev/session', 'podshed.dev/taint', 'podshed.dev/keystone'] ||
          key == 'podshed.dev/surge' && variables.labelFollowsSurge ||
          key in variables.injected || key == 'pod-template-hash' && variables.surgeUndone)
      message: >-
        the role podshed-admin may change no label but podshed's marks. That takes the right to update pods
      reason: Forbidden
    - expression: >-
        variables.hasOwnRights || variables.changedAnnotations.all(key,
          key.matches('^(session|keystone)[.]podshed[.]dev/') ||
          key.matches('^podshed[.]dev/(state|evict-at|blocked|reason|hold-(until|by|reason)|done-by)$') ||
          key in variables.injected || key in variables.unshielded)
      message: >-
        the role podshed-admin may change no annotation but podshed's marks. That takes the right to update pods
      reason: Forbidden
    # Or an admin could note any value, and restore it as the label.
    - expression: variables.hasOwnRights || variables.noted in ['', variables.oldNoted]
      message: the role podshed-admin may note no pod-template-hash
      reason: Forbidden
    - expression: >-
        variables.hasOwnRights || object.spec == oldObject.spec &&
        {{- include "podshed.sameOwnership" . | nindent 8 }}
      message: >-
        the role podshed-admin may not change a pod's spec, owners or finalizers. That takes the right to
        update pods
      reason: Forbidden
