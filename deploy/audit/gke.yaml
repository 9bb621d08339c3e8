# Forwards GKE's audit log from Pub/Sub. Written from Google's and Vector's documentation; not tried on GKE.
#
# Turn on the Data Access audit logs of the Kubernetes Engine API: an exec over WebSocket is a `get`.
#
#   gcloud pubsub topics create podshed
#   gcloud pubsub subscriptions create podshed --topic podshed
#   gcloud logging sinks create podshed pubsub.googleapis.com/projects/PROJECT/topics/podshed --log-filter '
#     resource.type="k8s_cluster" resource.labels.cluster_name="CLUSTER" resource.labels.location="LOCATION"
#     protoPayload.methodName=~"^io.k8s.core.v1.pods.(exec|attach|ephemeralcontainers)."'
#
# Give the sink's writer roles/pubsub.publisher on the topic, and this account, through Workload Identity,
# roles/pubsub.subscriber on the subscription.
apiVersion: v1
kind: ServiceAccount
metadata: {name: audit-forwarder, namespace: podshed}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: audit-forwarder, namespace: podshed}
data:
  vector.yaml: |
    data_dir: /tmp
    # Not variables: a key that was made from a file ends in a newline, which Vector can't take from one.
    secret:
      mounted: {type: directory, path: /etc/forwarder, remove_trailing_whitespace: true}
    sources:
      subscription:
        type: gcp_pubsub
        project: PROJECT
        subscription: podshed
    sinks:
      podshed:
        type: http
        inputs: [subscription]
        uri: https://podshed-recorder.podshed.svc/audit
        auth: {strategy: bearer, token: "SECRET[mounted.token]"}
        tls: {ca_file: /etc/forwarder/ca.crt}
        encoding: {codec: text}
        framing: {method: newline_delimited}
        batch: {max_bytes: 4000000, timeout_secs: 1}
        # One pod that can't be marked must not hold up the feed for ever.
        request: {retry_attempts: 20}
        acknowledgements: {enabled: true}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: audit-forwarder, namespace: podshed}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: podshed-audit-forwarder}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podshed-audit-forwarder}
    spec:
      serviceAccountName: audit-forwarder
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: forwarder
          image: timberio/vector:0.45.0-distroless-libc
          args: [--config, /etc/forwarder/vector.yaml]
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/forwarder, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: settings
          projected:
            sources:
              - configMap: {name: audit-forwarder}
              - secret: {name: podshed-tls, items: [{key: ca.crt, path: ca.crt}]}
              - secret: {name: podshed-audit, items: [{key: token, path: token}]}
