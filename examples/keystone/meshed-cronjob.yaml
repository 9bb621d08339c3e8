# A nightly report that talks to its database through a proxy, in a namespace that may have a service mesh.
# Neither proxy ever exits, so without the finish-with label the Job would never complete. Try it:
#
#   kubectl apply -f meshed-cronjob.yaml
#   kubectl create job report-now --from=cronjob/report
#   kubectl wait job/report-now --for=condition=Complete && kubectl logs job/report-now
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels:
            podshed.dev/finish-with: report
            sidecar.istio.io/inject: "true"
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: report
              image: busybox:1.37
              command:
                - sh
                - -c
                - |
                  until wget -q -O - http://127.0.0.1:5432/hostname; do sleep 1; done
                  echo "report sent"
              securityContext: &unprivileged
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
            # Stands in for a database proxy.
            - name: db-proxy
              image: busybox:1.37
              command: [sh, -c, "trap 'echo proxy stopped; exit' TERM; httpd -f -p 5432 -h /etc & wait"]
              securityContext: *unprivileged
