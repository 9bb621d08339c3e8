# Forwards AKS's audit log from an event hub. Written from Azure's and Vector's documentation; not tried on AKS.
#
# The category must be kube-audit: kube-audit-admin leaves out `get`, the verb of an exec over WebSocket.
#
#   az monitor diagnostic-settings create --name podshed --resource CLUSTER_ID \
#     --event-hub HUB --event-hub-rule RULE_ID --logs '[{"category":"kube-audit","enabled":true}]'
#   kubectl -n podshed create secret generic event-hub --from-file=connection-string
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
      hub:
        type: kafka # Event Hubs speaks it from the Standard tier up
        bootstrap_servers: HUB_NAMESPACE.servicebus.windows.net:9093
        topics: [HUB]
        group_id: podshed
        tls: {enabled: true}
        sasl:
          enabled: true
          mechanism: PLAIN
          username: "\x24ConnectionString" # a dollar sign, whether or not Vector expands variables
          password: "SECRET[mounted.connection]"
    transforms:
      ways_in:
        type: filter
        inputs: [hub]
        condition: match(string!(.message), r'/(exec|attach|ephemeralcontainers)')
    sinks:
      podshed:
        type: http
        inputs: [ways_in]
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
              - secret: {name: event-hub, items: [{key: connection-string, path: connection}]}
