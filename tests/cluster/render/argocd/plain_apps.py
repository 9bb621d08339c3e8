"""Apps that Argo CD can render by itself, with the settings that an Application gives them."""

from tests.unit.render.apps import config_map

_REPORT = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: report
data:
  team: unassigned
  release: {{ .Release.Name }} in {{ .Release.Namespace }}
  cluster: {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}
  values: {{ toJson .Values | quote }}
"""
CHART = {
    "app/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "app/values.yaml": "{fromChart: 1, fromFile: 1, fromShared: 1, fromValues: 1, fromParameter: 1}",
    "app/prod.yaml": "{fromFile: 2, fromShared: 2, fromValues: 2, fromParameter: 2}",
    "shared.yaml": "{fromShared: 3, fromValues: 3, fromParameter: 3}",
    "app/templates/report.yaml": _REPORT,
    "app/templates/test.yaml": config_map("test", **{"helm.sh/hook": "test"}),
    "app/templates/local.yaml": config_map("local", **{"config.kubernetes.io/local-config": "true"}),
    "app/crds/first.yaml": config_map("from-crds"),
}
VALUES = "fromValues: 4\nfromParameter: 4\n"
SETTINGS = {
    "fromParameter": "5",
    "text": "a,b=c",
    "list": "{a,b}",
    "hosts[0].name": "$ARGOCD_APP_NAME.example",
    r"annotations.example\.dev/on": "true",
    "fromChart": "null",
}

_POD = """\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers: [{name: web, image: "web:1"}, {name: proxy, image: "proxy:1"}]
"""
OVERLAY = {
    "app/kustomization.yaml": "resources: [pod.yaml]\nimages: [{name: web, newName: other/web, newTag: old}]",
    "app/pod.yaml": _POD,
}
IMAGES = ["web:2", "proxy=registry.example/proxy:$ARGOCD_APP_SOURCE_PATH"]
