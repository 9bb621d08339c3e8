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
    shopt -s nullglob
    pattern='{ $.objectRef.subresource = "exec" || $.objectRef.subresource = "attach"'
    pattern+=' || $.objectRef.subresource = "ephemeralcontainers" }'
    # Records reach CloudWatch minutes late, so rounds overlap by 15. Repeats do no harm.
    overlap=900
    # One pod that can't be marked must not make the rounds grow for ever.
    longest=21600

    # Fails if the file is worth sending again.
    deliver() {
      local status half failed=0 token=${TOKEN//[[:space:]]/}
      status=$(curl --silent --show-error --max-time 60 --output /dev/null --write-out '%{http_code}' \
        --cacert /etc/forwarder/ca.crt --header @<(printf 'Authorization: Bearer %s' "$token") \
        --data-binary "@$1" https://podshed-recorder.podshed.svc/audit)
      if [[ $status == 413 ]] && (( $(wc -l < "$1") > 1 )); then
        split --lines $(( ($(wc -l < "$1") + 1) / 2 )) "$1" "$1-" || return
        for half in "$1"-??; do deliver "$half" || failed=1; done
        return $failed
      fi
      case $status in
        200) ;;
        400 | 413) echo "the recorder answered $status; records skipped: $(wc -l < "$1")" >&2 ;;
        *) echo "the recorder answered $status; the next round tries again" >&2; return 1 ;;
      esac
    }

    since=$(( $(date +%s) - overlap ))
    while true; do
      began=$(date +%s) whole=true
      folder=$(mktemp --directory) || exit
      if (( since < began - longest )); then
        since=$(( began - longest ))
        echo "giving up on undelivered records that are over $longest s old" >&2
      fi
      # As text, each record is a line, and each page is printed as it comes.
      aws logs filter-log-events --output text --query 'events[].[message]' \
        --log-group-name "/aws/eks/$CLUSTER/cluster" --log-stream-name-prefix kube-apiserver-audit \
        --start-time "$(( since * 1000 ))" --filter-pattern "$pattern" |
        split --line-bytes 2M --suffix-length 4 - "$folder/" || whole=false
      for batch in "$folder"/*; do deliver "$batch" || whole=false; done
      if $whole; then since=$(( began - overlap )); fi
      rm -r "$folder"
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
            - {name: AWS_CLI_OUTPUT_ENCODING, value: UTF-8}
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
