# A JSON patch, so that repo-server stays the first container, as `kubectl logs` and other patches expect.
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# Runs Helm and Kustomize on other people's repositories, so it has no token.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: podshed
    image: podshed-argocd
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
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: podshed-broker
    image: podshed-argocd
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
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: podshed-tmp, emptyDir: {}}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: podshed-socket, emptyDir: {}}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: podshed-rules, configMap: {name: podshed-rules}}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: podshed-secrets, secret: {secretName: podshed-function-secrets, optional: true}}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: podshed-logins, secret: {secretName: podshed-chart-logins, optional: true}}
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: podshed-token
    projected:
      sources:
        - serviceAccountToken: {path: token}
        - configMap: {name: kube-root-ca.crt}
        - downwardAPI:
            items:
              - {path: namespace, fieldRef: {fieldPath: metadata.namespace}}
