# What ./dev up installs: every part on, and evictions soon enough to watch. It adds the image.
policy:
  action: evict
  linger: 2s
  keep: [bare, job, custom, do-not-disrupt]
settle: 5s
actions:
  enabled: true
functions:
  enabled: true
argocd:
  enabled: true
audit:
  secretName: podshed-audit
recorder:
  clusterIP: 10.96.0.20 # the API server has no cluster DNS
