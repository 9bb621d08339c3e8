apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels:
    team: unassigned
data:
  index.html: {{ .Values.greeting | quote }}
