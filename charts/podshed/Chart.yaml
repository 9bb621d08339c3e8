apiVersion: v2
name: podshed
description: "A pod is good for one use: replace the Kubernetes pods that people exec into"
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [security, exec, eviction]
annotations:
  artifacthub.io/license: Apache-2.0
