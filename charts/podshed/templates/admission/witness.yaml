{{- $witness := include "podshed.witness" . | fromYaml -}}
# With the right to add ephemeral containers, the evicter could run any code in any pod. This leaves it the
# witness alone. It is there also while witnesses are off, so that it is in force before the right is given.
{{ include "podshed.admissionPolicy" (list . "podshed-witness") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/ephemeralcontainers]
  variables:
    - name: evicter
      expression: >-
        {{ include "podshed.comesFrom" (list . "evicter") }}
    - name: before
      expression: oldObject.spec.?ephemeralContainers.orValue([]).map(each, each.name)
    - name: added
      expression: dyn(object.spec.?ephemeralContainers.orValue([]).filter(each, !(each.name in variables.before)))
    - name: witness
      expression: variables.added[0]
    - name: own
      expression: variables.witness.?securityContext.orValue({})
    - name: targets
      expression: >-
        dyn(object.spec.containers + object.spec.?initContainers.orValue([]))
          .filter(each, each.name == variables.witness.?targetContainerName.orValue(''))
    - name: target
      expression: variables.targets[0].?securityContext.orValue({})
    - name: pod
      expression: dyn(object.spec).?securityContext.orValue({})
    # Others' changes, and one that adds nothing, end here.
    - name: exempt
      expression: >-
        !variables.evicter || size(variables.added) == 0
  validations:
    - expression: variables.evicter || variables.added.all(each, !each.name.startsWith('podshed-witness-'))
      message: names that start with podshed-witness- are kept for podshed's witnesses
      reason: Forbidden
    - expression: >-
        variables.exempt || size(variables.added) == 1 &&
        variables.witness.name.matches('^podshed-witness-[0-9]{1,3}$') &&
        size(variables.before.filter(name, name.startsWith('podshed-witness-'))) < 10 &&
        size(variables.targets) == 1 && !object.spec.?hostPID.orValue(false) &&
        'podshed.dev/session' in oldObject.metadata.?labels.orValue({})
      message: >-
        podshed may add only a witness, aimed at a container of a pod that was entered and has no hostPID, and
        ten to a pod at most
      reason: Forbidden
    - expression: >-
        variables.exempt || variables.witness.all(field, field in ['name', 'targetContainerName', 'image',
          'imagePullPolicy', 'command', 'args', 'env', 'securityContext', 'terminationMessagePath',
          'terminationMessagePolicy'] || field == 'resources' && size(variables.witness.resources) == 0) &&
        variables.witness.terminationMessagePath == '/dev/termination-log' &&
        variables.witness.terminationMessagePolicy == 'File'
      message: a witness has no mounts, devices, input or working directory, and the usual termination message
      reason: Forbidden
    - expression: >-
        variables.exempt || variables.witness.image == {{ toJson $witness.image }}
      message: a witness's image must be the chart value witness.image
      reason: Forbidden
    - expression: {{ printf "variables.exempt || variables.witness.?command.orValue([]) == %s" (list "busybox" "sh" "-c" (include "podshed.witness.script" .) "witness" | toRawJson) | quote }}
      message: a witness's command must be the chart's script
      reason: Forbidden
    - expression: >-
        variables.exempt || size(variables.witness.?env.orValue([])) == 1 && size(variables.witness.env[0]) == 2 &&
        variables.witness.env[0].name == 'PATH' &&
        variables.witness.env[0].?value.orValue('') == '/usr/local/libexec/podshed:/bin:/usr/bin'
      message: a witness has no variable but its fixed PATH
      reason: Forbidden
    # No free text, since some of these reach terminals.
    - expression: >-
        variables.exempt || size(variables.witness.?args.orValue([])) == 11 &&
        variables.witness.args[0].matches('^[0-9a-f]{12,64}$') &&
        variables.witness.args[1].matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{15}Z$') &&
        variables.witness.args[2].matches('^(0|[1-9][0-9]{0,4})$') &&
        variables.witness.args[3].matches('^(0|[1-9][0-9]{0,9})$') &&
        variables.witness.args[4].matches('^[0-9]{1,12}[.][0-9]{3}$') &&
        variables.witness.args[5] in ['yes', 'no'] &&
        variables.witness.args[6] in ['off'{{ if $witness.notice }}, 'evict', 'dry-run', 'stay', 'stay-so-far'{{ end }}] &&
        variables.witness.args[7].matches('^([0-9]{1,6}[hms]){1,3}$') &&
        variables.witness.args[8] == request.name && variables.witness.args[9] == request.namespace &&
        variables.witness.args[10].matches('^(0|[1-9][0-9]{0,13})$')
      message: a witness's arguments must have their fixed form
      reason: Forbidden
    - expression: >-
        variables.exempt || variables.own.all(field, field in ['runAsUser', 'runAsGroup', 'runAsNonRoot',
          'allowPrivilegeEscalation', 'readOnlyRootFilesystem', 'capabilities', 'seccompProfile',
          'appArmorProfile', 'seLinuxOptions']) &&
        !variables.own.?allowPrivilegeEscalation.orValue(true) &&
        variables.own.?readOnlyRootFilesystem.orValue(false) &&
        ['seccompProfile', 'appArmorProfile', 'seLinuxOptions'].all(field,
          variables.own[?field] == variables.target[?field]) &&
        ['runAsUser', 'runAsGroup'].all(field, field in variables.own && variables.own[field] ==
          variables.target[?field].or(variables.pod[?field]).orValue(variables.own[field])) &&
        (variables.own.runAsUser == 0
          ? variables.own.?capabilities == variables.target.?capabilities &&
            !variables.target.?runAsNonRoot.or(variables.pod.?runAsNonRoot).orValue(false)
          : variables.own.?capabilities.?drop.orValue([]) == ['ALL'] && size(variables.own.capabilities) == 1)
      message: a witness must have its target's user and confinement, and no more privilege
      reason: Forbidden
