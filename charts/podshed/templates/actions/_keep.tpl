{{/* Annotations of what must outlive the release, under Helm and under Argo CD. */}}
{{- define "podshed.actions.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
