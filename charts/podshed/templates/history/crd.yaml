{{- if (include "podshed.history" . | fromYaml).enabled }}
# A template, because Helm never upgrades what is in crds/. It is kept when the history is switched off or
# podshed is uninstalled: deleting it would delete every record.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "podshed.metadata" (list . "podrecords.podshed.dev") }}
  annotations: {{- include "podshed.keep" . | nindent 4 }}
spec:
  group: podshed.dev
  scope: Namespaced
  names:
    kind: PodRecord
    listKind: PodRecordList
    plural: podrecords
    singular: podrecord
  versions:
    # There is no status, which a restore from a backup would leave out.
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Pod, type: string, jsonPath: .spec.pod.name}
        - {name: Workload, type: string, jsonPath: .spec.pod.workload}
        - {name: Sessions, type: integer, jsonPath: .spec.sessionCount}
        - {name: Fate, type: string, jsonPath: .spec.fate}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Users, type: string, jsonPath: .spec.users, priority: 1}
        - {name: Node, type: string, jsonPath: .spec.pod.node, priority: 1}
      schema:
        openAPIV3Schema:
          description: What happened to one marked pod. podshed writes it, and it outlives the pod.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [pod]
              properties:
                pod:
                  type: object
                  required: [name, uid]
                  properties:
                    name: {type: string}
                    uid: {type: string}
                    node: {type: string}
                    workload: {type: string, description: KIND/NAME. A pod with no controller has none.}
                images:
                  description: Each image that the pod ran while it was marked.
                  type: array
                  items:
                    type: object
                    required: [container, image]
                    properties:
                      container: {type: string}
                      image: {type: string}
                      digest: {type: string, description: As the node reported it.}
                users:
                  description: Everybody who entered the pod, also in sessions that aren't listed.
                  type: array
                  items: {type: string}
                moreUsers: {type: boolean, description: There was no room for all of them.}
                sessionCount: {type: integer, description: It includes those that aren't listed.}
                sessions:
                  description: Each has the fields of its mark.
                  type: array
                  items:
                    type: object
                    required: [id, user, kind, started, action]
                    properties:
                      id: {type: string}
                      user: {type: string}
                      userExtra: {type: object, additionalProperties: {type: string}}
                      onBehalfOf: {type: array, items: {type: string}, description: From Argo CD's log.}
                      application: {type: string}
                      kind: {type: string}
                      container: {type: string}
                      program: {type: string, description: The command's first word.}
                      action: {type: string}
                      rule: {type: string}
                      started: {type: string, format: date-time}
                      ended: {type: string, format: date-time}
                      endedBy: {type: string, description: How the end is known.}
                      endIsBound: {type: boolean, description: It ended then at the latest.}
                      deferred: {type: boolean, description: The pod refused its mark.}
                changes:
                  description: What witnesses found. Whoever was inside can forge it.
                  type: array
                  items:
                    type: object
                    required: [container]
                    properties:
                      container: {type: string}
                      notKnown: {type: string, description: Why the lists are missing or incomplete.}
                      asOf: {type: string, format: date-time}
                      files: {type: array, items: {type: string}}
                      moreFiles: {type: integer}
                      processes: {type: array, items: {type: string}}
                      moreProcesses: {type: integer}
                events:
                  type: array
                  items:
                    type: object
                    required: [type, at, attribution]
                    properties:
                      id: {type: string}
                      type: {type: string}
                      at: {type: string, format: date-time}
                      by: {type: string}
                      userExtra: {type: object, additionalProperties: {type: string}}
                      attribution:
                        description: Where the name comes from. admission, podshed, unverified or unknown.
                        type: string
                      reason: {type: string}
                      value: {type: string}
                      until: {type: string, format: date-time}
                omittedEvents: {type: integer, description: How many events had no room.}
                fate: {type: string, description: "evicted, deleted or cleared. Absent while the pod is marked."}
                closed: {type: string, format: date-time, description: "When the pod was gone, or cleared."}
            progress:
              description: podshed's own bookkeeping. Its content is not public.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-map-type: atomic
{{- end }}
