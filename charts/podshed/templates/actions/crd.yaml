{{- if .Values.actions.enabled }}
# A template, because Helm never upgrades what is in crds/. It is kept when the part is switched off or
# uninstalled: deleting it would delete every ResourceAction, and every object that one owns.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "podshed.metadata" (list . "resourceactions.podshed.dev") }}
  annotations: {{- include "podshed.keep" . | nindent 4 }}
spec:
  group: podshed.dev
  scope: Namespaced
  names:
    kind: ResourceAction
    listKind: ResourceActionList
    plural: resourceactions
    singular: resourceaction
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Action, type: string, jsonPath: .spec.action}
        - {name: Account, type: string, jsonPath: .spec.serviceAccountName}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            Changes or reads any resource, and awaits the result, in a pod that runs under a service
            account of this namespace.
          type: object
          required: [spec]
          x-kubernetes-validations:
            # Otherwise whoever may write the status could have a finished action carried out again.
            - rule: >-
                !has(oldSelf.status) || !has(oldSelf.status.phase) ||
                !(oldSelf.status.phase in ['Succeeded', 'Failed']) ||
                (has(self.status) && self.status == oldSelf.status)
              message: the status of a finished action can't be changed
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to do. It can't be changed.
              type: object
              required: [serviceAccountName, action]
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: the spec can't be changed. Create another ResourceAction
                - rule: has(self.manifest) != has(self.manifestFrom)
                  message: an action needs exactly one of manifest and manifestFrom
                - rule: "!has(self.selector) || self.action in ['get', 'delete']"
                  message: selector is only for the actions get and delete
                - rule: "!has(self.mergeStrategy) || self.action == 'patch'"
                  message: mergeStrategy is only for action patch
                - rule: >-
                    self.action != 'delete' ||
                    !(has(self.successCondition) || has(self.failureCondition) || has(self.waitFor) || has(self.outputs))
                  message: action delete waits until the object is gone, and takes no conditions or outputs
                - rule: >-
                    !has(self.setOwnerReference) || !self.setOwnerReference ||
                    self.action in ['create', 'apply', 'replace']
                  message: setOwnerReference is only for the actions create, apply and replace
              properties:
                serviceAccountName:
                  description: The account that acts. The requester must be allowed to impersonate it.
                  type: string
                  maxLength: 253
                  pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                action:
                  description: What to do with each document. apply is server-side.
                  type: string
                  enum: [create, apply, replace, patch, delete, get]
                manifest:
                  description: >-
                    One or more objects, as YAML or JSON. successCondition, failureCondition and outputs are
                    about the last.
                  type: string
                  minLength: 1
                manifestFrom:
                  description: In place of manifest, a ConfigMap of this namespace, which the account reads.
                  type: object
                  required: [configMapKeyRef]
                  properties:
                    configMapKeyRef:
                      type: object
                      required: [name, key]
                      properties:
                        name: {type: string, minLength: 1, maxLength: 253}
                        key: {type: string, minLength: 1, maxLength: 253}
                selector:
                  description: >-
                    For get and delete, a label selector such as app=web. Each document then gives only a kind.
                  type: string
                  maxLength: 4096
                  x-kubernetes-validations:
                    - rule: self.trim() != ''
                      message: the selector is empty, which would match every object
                mergeStrategy:
                  description: >-
                    The kind of patch; strategic if unset, which custom resources don't take. With json, a
                    document lists its operations under the key patch.
                  type: string
                  enum: [strategic, merge, json]
                setOwnerReference:
                  description: Delete the objects when this action is deleted. They must be in its namespace.
                  type: boolean
                successCondition:
                  description: >-
                    Requirements that must all hold, such as "status.succeeded > 0" or
                    "status.conditions[type=Ready].status == True".
                  type: string
                  maxLength: 4096
                failureCondition:
                  description: Requirements of which any one fails the action. They are checked first.
                  type: string
                  maxLength: 4096
                waitFor:
                  description: Conditions for any of the documents. All are awaited at once.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.successCondition) || has(self.failureCondition)
                        message: needs a successCondition or a failureCondition
                    properties:
                      kind:
                        description: Of the documents that are meant. If unset, any kind.
                        type: string
                        maxLength: 63
                      name:
                        description: Their name or generateName. If unset, any name.
                        type: string
                        maxLength: 253
                      successCondition: {type: string, maxLength: 4096}
                      failureCondition: {type: string, maxLength: 4096}
                outputs:
                  description: Values to copy from the object. Those in status.outputs take 3072 bytes in all.
                  type: array
                  maxItems: 32
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: has(self.jsonPath) != has(self.jqFilter)
                        message: an output needs exactly one of jsonPath and jqFilter
                      - rule: "!(has(self.toConfigMap) && has(self.toSecret))"
                        message: an output takes toConfigMap or toSecret, not both
                    properties:
                      name:
                        description: The key in status.outputs.
                        type: string
                        maxLength: 63
                        pattern: '^[A-Za-z0-9_-]+$'
                      jsonPath:
                        description: As for kubectl, such as "{.metadata.name}".
                        type: string
                        minLength: 1
                        maxLength: 4096
                      jqFilter:
                        description: A jq program, such as ".status.succeeded".
                        type: string
                        minLength: 1
                        maxLength: 4096
                      {{- range list "ConfigMap" "Secret" }}
                      to{{ . }}:
                        description: A {{ . }} of this namespace, in which the account stores the value instead.
                        type: string
                        maxLength: 253
                        pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                      {{- end }}
                timeout:
                  description: Such as 90s, 10m or 1h30m. It counts from when the first executor's pod is created.
                  type: string
                  default: 1h
                  maxLength: 21
                  x-kubernetes-validations:
                    - rule: >-
                        self.matches('^([0-9]{1,4}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') && self.matches('[1-9]')
                      message: must be a duration such as 90s, 10m or 1h30m
                ttlSecondsAfterFinished:
                  description: Delete the action this long after it has finished. If unset, it stays.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                resources:
                  description: Of the executor's pod. Naming cpu or memory replaces the chart's settings for it.
                  type: object
                  properties:
                    {{- range list "requests" "limits" }}
                    {{ . }}:
                      type: object
                      properties:
                        {{- range list "cpu" "memory" "ephemeral-storage" }}
                        {{ . }}:
                          x-kubernetes-int-or-string: true
                          anyOf: [{type: integer}, {type: string}]
                          pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][0-9]{1,2})?$'
                        {{- end }}
                    {{- end }}
                nodeSelector:
                  description: Of the executor's pod, on top of the chart's.
                  type: object
                  maxProperties: 32
                  additionalProperties: {type: string, maxLength: 63}
                tolerations:
                  description: Of the executor's pod, on top of the chart's.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    properties:
                      key: {type: string, maxLength: 317}
                      operator: {type: string, enum: [Equal, Exists]}
                      value: {type: string, maxLength: 63}
                      effect: {type: string, enum: ["", NoSchedule, PreferNoSchedule, NoExecute]}
                      tolerationSeconds: {type: integer, format: int64}
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum: [Pending, Running, Succeeded, Failed]
                reason:
                  description: Why it is in this phase, in one word.
                  type: string
                  maxLength: 64
                message:
                  description: Why it is in this phase, in a sentence.
                  type: string
                  maxLength: 1024
                outputs:
                  description: The values of spec.outputs, once the action has succeeded.
                  type: object
                  maxProperties: 32
                  additionalProperties: {type: string, maxLength: 3072}
                dispatchedAt:
                  description: When the first executor's pod was created.
                  type: string
                  format: date-time
                startedAt:
                  description: When an executor first started.
                  type: string
                  format: date-time
                finishedAt:
                  type: string
                  format: date-time
                conditions:
                  description: Performed (the change has been made), Finished, Succeeded and Failed.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 64}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, maxLength: 64}
                      lastTransitionTime: {type: string, format: date-time}
{{- end }}
