# Who paused and resumed evictions. It has no data here, so applying the chart again leaves it alone.
apiVersion: v1
kind: ConfigMap
{{ include "podshed.metadata" (list . "podshed-pauses" .Release.Namespace) }}
