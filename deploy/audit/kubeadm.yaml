# Merge this into your ClusterConfiguration. Without kubeadm, give the API server the same flags.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs:
    - {name: audit-policy-file, value: /etc/kubernetes/podshed/policy.yaml}
    - {name: audit-webhook-config-file, value: /etc/kubernetes/podshed/webhook.kubeconfig}
    # In the blocking modes, requests would wait for the recorder.
    - {name: audit-webhook-mode, value: batch}
    # The default is 30s.
    - {name: audit-webhook-batch-max-wait, value: 500ms}
  extraVolumes:
    - name: podshed-audit
      hostPath: /etc/kubernetes/podshed
      mountPath: /etc/kubernetes/podshed
      pathType: Directory
      readOnly: true
