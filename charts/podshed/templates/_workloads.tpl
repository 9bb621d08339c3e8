{{/*
The service account, Deployment and disruption budget of `podshed COMPONENT`. Takes a dict: root, component,
and optionally env (a dict, whose empty values are left out), ports, metricsPort, readiness (the probe's
timing), hostNetwork, volumes and volumeMounts.
Replicas and resources come from the values under the component's name.
*/}}
{{- define "podshed.deployment" -}}
{{- $name := printf "podshed-%s" .component }}
{{- $values := get .root.Values .component }}
{{- $metadata := include "podshed.metadata" (list .root $name .root.Release.Namespace) }}
{{- $selector := dict "app.kubernetes.io/name" "podshed" "app.kubernetes.io/component" .component }}
{{- $pod := merge (dict "account" $name "args" (list .component) "resources" $values.resources) (omit . "root") }}
{{- $_ := set $pod "root" .root }}
---
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
    app.kubernetes.io/component: {{ .component }}
spec:
  replicas: {{ $values.replicas }}
  revisionHistoryLimit: 3
  strategy:
    {{- if .hostNetwork }}
    # A new pod needs the ports of an old one, unless a node is spare.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    {{- include "podshed.pod" $pod | nindent 4 }}
          ports:
            - {name: metrics, containerPort: {{ .metricsPort | default 8080 }}}
            {{- range .ports }}
            - {{ toJson . }}
            {{- end }}
          # Quick to see a start, and slow to give up: on a starved node a restart only adds to the load.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            {{- .readiness | default (dict "periodSeconds" 10 "timeoutSeconds" 10 "failureThreshold" 3) | toYaml | nindent 12 }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ toJson $selector }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ $metadata }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}

{{/*
A pod template that meets the restricted Pod Security level. It ends inside its one container, so that the
caller can add to that. Takes the dict above, with account, args and resources.
*/}}
{{- define "podshed.pod" -}}
{{- $values := .root.Values }}
{{- $labels := dict "app.kubernetes.io/name" "podshed" "app.kubernetes.io/component" .component }}
{{- /* A mesh's proxy would stand between the API server and the webhooks. */}}
{{- $_ := set $labels "sidecar.istio.io/inject" "false" }}
{{- $_ := set $labels "istio.io/dataplane-mode" "none" }}
{{- $_ := set $labels "kuma.io/sidecar-injection" "disabled" }}
{{- $annotations := dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false" -}}
metadata:
  labels:
    {{- merge $labels ($values.podLabels | default dict) | toYaml | nindent 4 }}
  annotations:
    {{- merge $annotations ($values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ .account }}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  {{- if .hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  tolerations: {{ include "podshed.tolerations" .root }}
  {{- range $key := list "priorityClassName" "nodeSelector" "affinity" }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  volumes:
    - name: tmp
      emptyDir: {medium: Memory, sizeLimit: 16Mi}
    {{- range .volumes }}
    - {{ toJson . }}
    {{- end }}
  containers:
    - name: {{ .component }}
      image: {{ include "podshed.image" .root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{ toJson .args }}
      env:
        - name: PODSHED_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: PODSHED_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        {{- range $name, $value := .env }}
        {{- if $value }}
        - name: {{ $name }}
          value: {{ quote $value }}
        {{- end }}
        {{- end }}
      resources: {{ .resources | default dict | toJson }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range .volumeMounts }}
        - {{ toJson . }}
        {{- end }}
{{- end }}

{{/* The chart's `tolerations`. Unless they say otherwise, a pod leaves a lost node in 10 s, not in five minutes. */}}
{{- define "podshed.tolerations" -}}
{{- $tolerations := .Values.tolerations | default list }}
{{- range $taint := list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" }}
  {{- $tolerated := false }}
  {{- range $.Values.tolerations }}
    {{- $covers := and (eq (.key | default $taint) $taint) (eq (.effect | default "NoExecute") "NoExecute") }}
    {{- $tolerated = or $tolerated $covers }}
  {{- end }}
  {{- if not $tolerated }}
    {{- $tolerations = append $tolerations (dict "key" $taint "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 10) }}
  {{- end }}
{{- end }}
{{- toJson $tolerations }}
{{- end }}
