# Sessions whose pods refused their marks. It has no data here, so applying the chart again leaves it alone.
apiVersion: v1
kind: ConfigMap
{{ include "podshed.metadata" (list . "podshed-deferred" .Release.Namespace) }}
