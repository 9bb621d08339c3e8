# Forwards EKS's audit log from CloudWatch Logs. Written from AWS's documentation; not tried on EKS.
#
#   aws eks update-cluster-config --name CLUSTER \
#     --logging '{"clusterLogging":[{"types":["audit"],"enabled":true}]}'
#
# Give ROLE logs:FilterLogEvents on the log group /aws/eks/CLUSTER/cluster, and let this account assume it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: audit-forwarder
  namespace: podshed
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/ROLE
---
apiVersion: v1
kind: ConfigMap
metadata: {name: audit-forwarder, namespace: podshed}
data:
  forward.sh: |
    set -u -o pipefail
    pattern='{ $.objectRef.subresource = "exec" || $.objectRef.subresource = "attach"'
    pattern+=' || $.objectRef.subresource = "ephemeralcontainers" }'
    # Records reach CloudWatch minutes late, so each round looks back 15. Repeats do no harm.
    while true; do
      aws logs filter-log-events --output json \
        --log-group-name "/aws/eks/$CLUSTER/cluster" --log-stream-name-prefix kube-apiserver-audit \
        --start-time "$(( ($(date +%s) - 900) * 1000 ))" --filter-pattern "$pattern" |
      curl --silent --show-error --fail --output /dev/null --cacert /etc/forwarder/ca.crt \
        --header @<(printf 'Authorization: Bearer %s' "$TOKEN") \
        --data-binary @- https://podshed-recorder.podshed.svc/audit
      sleep 30
    done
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
          image: amazon/aws-cli:2.27.0
          command: [bash, /etc/forwarder/forward.sh]
          env:
            - {name: CLUSTER, value: CLUSTER}
            - {name: HOME, value: /tmp}
            - name: TOKEN
              valueFrom: {secretKeyRef: {name: podshed-audit, key: token}}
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
