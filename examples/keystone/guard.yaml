# A web server whose guard exits as soon as the served files change. podshed then replaces the whole pod,
# and with it the volume that was tampered with. Try it:
#
#   kubectl apply -f guard.yaml
#   kubectl exec deployment/guarded -c web -- sh -c 'echo defaced > /site/index.html'
#   kubectl events --for deployment/guarded
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guarded
spec:
  selector:
    matchLabels:
      app: guarded
  template:
    metadata:
      labels:
        app: guarded
        podshed.dev/keystone: guard
      annotations:
        # Optional. Without it, any exit of the guard ends the pod.
        keystone.podshed.dev/guard: "42"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 2
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: publish
          image: busybox:1.37
          command: [sh, -c, "echo hello > /site/index.html && sha256sum /site/* > /expected/sums"]
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: site, mountPath: /site}
            - {name: expected, mountPath: /expected}
      containers:
        - name: web
          image: busybox:1.37
          command: [httpd, -f, -p, "8080", -h, /site]
          securityContext: *unprivileged
          volumeMounts:
            - {name: site, mountPath: /site}
        - name: guard
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              while sha256sum /site/* | cmp -s - /expected/sums; do sleep 1; done
              echo "the site has changed"
              exit 42
          securityContext: *unprivileged
          volumeMounts:
            - {name: site, mountPath: /site, readOnly: true}
            - {name: expected, mountPath: /expected, readOnly: true}
      volumes:
        - {name: site, emptyDir: {}}
        - {name: expected, emptyDir: {}}
