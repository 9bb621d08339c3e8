image:
  # Where you pushed the image that the Dockerfile builds. Required.
  repository: ""
  # If empty, it is the chart's version.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# Reloaded without a restart. See docs/reference/eviction.md.
policy:
  # What a session does to its pod: mark, evict or ignore.
  action: mark
  # From the last session's end, or from a taint, to eviction.
  linger: 15m
  # A session with no known end counts as ended after this.
  maxSession: 8h
  # The longest hold, from when the pod's first hold was seen.
  maxHold: 72h
  # Kinds of pod that are marked but not evicted. There is also safe-to-evict.
  keep: [bare, job, stateful, custom, do-not-disrupt]
  # Delete a pod that a disruption budget has blocked this long. Setting one grants the right to delete pods.
  forceAfter: null
  # The same, for keystones.
  keystoneForceAfter: null
  # For the whole cluster, evenly spaced. Replacements that start first have the same limit.
  evictionsPerMinute: 60
  # Report what would be evicted, and evict nothing.
  dryRun: false
  # The first match wins, and what it leaves out comes from above. Your list replaces this one.
  rules:
    - name: velero-hooks
      match:
        users: ["system:serviceaccount:velero:*"]
      action: ignore

# How long an admitted session may take to reach its node. Keep it above your slowest webhook's time-out.
settle: 35s

# A small ephemeral container in each pod that is entered. It sees the session end, tells the person what will
# happen, and lists what changed. Recommended, but it takes a right of its own. See docs/reference/witness.md.
witness:
  enabled: false
  # One line on each terminal.
  notice: true
  # A static busybox, 1.35 or later, that every node can pull without a login. Empty: Docker Hub's.
  image: ""

# A PodRecord for each marked pod, which outlives it. See docs/reference/history.md.
history:
  enabled: true
  # From when the pod has gone, or was cleared.
  keepFor: 30d
  # In the whole cluster. The namespace that has the most gives way.
  maxRecords: 10000

# Where to send word of what happens. Each Secret is yours, in the release's namespace, and has the key url.
# See docs/reference/history.md.
notify: []
#  - {secretName: security-channel, format: slack, events: [entered, evicted], namespaces: ["prod-*"]}
#  - {secretName: siem, format: cloudevents, cluster: prod-eu}

# Refuse an exec that can't be recorded, except in kube-system and the release's namespace.
strict: false

# The namespaces to work in, which must exist. Empty: all.
namespaces: []

# Keys of labels and annotations that your mutating webhooks set when a pod is updated. podshed's own
# updates may change these too, and nothing else but its marks.
injectedKeys: []

# Put the recorder on its node's network, for an API server that can't reach pod addresses, as on EKS with an
# overlay CNI. Each replica then needs a node of its own. See docs/reference/clusters.md.
hostNetwork: false

recorder:
  replicas: 2
  # For the webhooks and audit records, and for probes and metrics. With hostNetwork, they are the node's.
  port: 8443
  metricsPort: 8080
  # There is no CPU limit, because an exec waits for the recorder.
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 512Mi}
  # A fixed address for its Service, for an API server that sends audit records and has no cluster DNS.
  clusterIP: ""
  # The secret that a webhook call must carry: 20 to 59 of a-z and 0-9. Empty: helm install makes one up,
  # but helm template, and so Argo CD, leaves the webhooks open. See docs/reference/security.md.
  webhookKey: ""
  # PEM. A webhook call must then come with a client certificate that this CA has signed.
  clientCA: ""

evicter:
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 512Mi}
  # Check kubelets' certificates against the cluster's CA. Many clusters' are self-signed.
  verifyKubelets: false

audit:
  # A Secret of yours, each key of which is a bearer token that may send audit records. See docs/reference/audit-feed.md.
  secretName: ""

# Name the person behind Argo CD's web terminal. See docs/reference/argocd.md.
argocd:
  enabled: false
  namespace: argocd
  selector: app.kubernetes.io/name=argocd-server
  # Globs of the accounts that Argo CD execs as. Empty: argocd-server, and argocd-manager in kube-system.
  users: []
  # If Argo CD runs in another cluster: a Secret of yours, whose key kubeconfig may read its log there.
  hubSecretName: ""

actions:
  # Install the ResourceAction CRD and its controller. See docs/reference/actions.md.
  enabled: false
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  # Executor pods that one namespace may have at a time. Further actions wait their turn.
  maxRunningPerNamespace: 50
  # The pod that carries out an action. An action can set the first three for itself.
  executor:
    resources:
      requests: {cpu: 10m, memory: 64Mi}
      limits: {memory: 256Mi}
    nodeSelector: {}
    tolerations: []
    # Keys of the labels and annotations that your mutating webhooks add to pods. Any other is refused.
    injectedKeys: []

functions:
  # Create the namespace where function pods run. See docs/reference/functions.md.
  enabled: false
  namespace: podshed-functions
  # baseline, only if a broker allows functions to run as root.
  podSecurity: restricted
  # Service accounts that may run functions there, each as {name, namespace}.
  brokers: []
  # Names of Secrets there that brokers may read.
  pullSecrets: []
  # The ResourceQuota's spec.hard. null: no quota.
  quota: {pods: "50", limits.memory: 50Gi}

# Have cert-manager issue the recorder's certificate, which the recorder otherwise does itself.
certManager:
  enabled: false
  # Empty: a CA of podshed's own. Another issuer must put ca.crt in the Secret.
  issuerRef: {}

# Admit only these NetworkPolicy peers to the recorder's HTTPS port: the API server, and audit senders.
networkPolicy:
  enabled: false
  from: []

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: false
  alerts: false
  # Globs of the namespaces in which any session raises the alert PodshedPodEntered. A metric then names them.
  enteredNamespaces: []
  # A ConfigMap with the label grafana_dashboard, for Grafana's sidecar to find.
  dashboard: false
  # For the operator's selectors, and the sidecar's.
  labels: {}

# This and the rest are for all of podshed's own pods.
priorityClassName: ""
nodeSelector: {}
# Unless these say otherwise, the pods leave a lost node after 10 s.
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
