apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels:
    team: unassigned
data:
  currency: EUR
