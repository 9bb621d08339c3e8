# Chart values: copying files out of a pod with `kubectl cp` doesn't taint it. Copying files in still does.
policy:
  rules:
    # A list replaces the chart's own, so its one rule is repeated here.
    - name: velero-hooks
      match: {users: ["system:serviceaccount:velero:*"]}
      action: ignore
    - name: downloads
      match: {kinds: [exec], commands: ["tar cf - *"]}
      action: ignore
