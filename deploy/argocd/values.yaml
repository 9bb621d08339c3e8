# Adds podshed to the repo-server of the argo-cd Helm chart. See docs/tasks/argocd.md.
# Helm replaces lists. If you already set extraContainers, volumes or extraObjects, merge them by hand.
podshed:
  # The Dockerfile's `argocd` target, in your registry.
  image: ""

repoServer:
  automountServiceAccountToken: false
  extraContainers:
    # Runs Helm and Kustomize on other people's repositories, so it has no token.
    - name: podshed
      image: '{{ required "set podshed.image" .Values.podshed.image }}'
      command: [/var/run/argocd/argocd-cmp-server]
      env:
        - {name: PODSHED_BROKER, value: /var/run/podshed/broker.sock}
        - {name: PODSHED_RENDER_POLICY, value: /etc/podshed/render.yaml}
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: var-files, mountPath: /var/run/argocd}
        - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
        - {name: podshed-tmp, mountPath: /tmp}
        - {name: podshed-logins, mountPath: /var/run/podshed-logins, readOnly: true}
        - {name: podshed-socket, mountPath: /var/run/podshed, readOnly: true}
        - {name: podshed-rules, mountPath: /etc/podshed, readOnly: true}
    # Has the pod's only token, and sees no repository.
    - name: podshed-broker
      image: '{{ required "set podshed.image" .Values.podshed.image }}'
      args: [fn, broker]
      env:
        - {name: PODSHED_SOCKET, value: /var/run/podshed/broker.sock}
        - {name: PODSHED_FUNCTION_CONFIG, value: /etc/podshed/broker.yaml}
        - {name: PODSHED_FUNCTION_NAMESPACE, value: podshed-functions}
        - {name: PODSHED_MOUNT_ROOT, value: /tmp}
      resources:
        requests: {cpu: 20m, memory: 96Mi}
        limits: {memory: 1Gi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: podshed-socket, mountPath: /var/run/podshed}
        - {name: podshed-rules, mountPath: /etc/podshed, readOnly: true}
        - {name: podshed-secrets, mountPath: /var/run/podshed-secrets, readOnly: true}
        - {name: podshed-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  volumes:
    - {name: podshed-tmp, emptyDir: {}}
    - {name: podshed-socket, emptyDir: {}}
    - {name: podshed-rules, configMap: {name: podshed-rules}}
    - {name: podshed-secrets, secret: {secretName: podshed-function-secrets, optional: true}}
    - {name: podshed-logins, secret: {secretName: podshed-chart-logins, optional: true}}
    - name: podshed-token
      projected:
        sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt}
          - downwardAPI:
              items:
                - {path: namespace, fieldRef: {fieldPath: metadata.namespace}}

extraObjects:
  # A change to either file takes effect without a restart.
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: podshed-rules
      namespace: '{{ include "argo-cd.namespace" . }}'
    data:
      broker.yaml: |
        allow:
          images: ["*"]
          network: false
          env: [ARGOCD_APP_*, ARGOCD_ENV_*]
      render.yaml: |
        remote: true
