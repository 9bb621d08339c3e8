"""The log line about a pod, which outlasts the pod and its Events."""

import structlog

from podshed.kube.objects import Metadata

log = structlog.get_logger()


def log_about(pod: Metadata, event: str, **fields: object) -> None:
    log.info(event, **{"namespace": pod.namespace, "pod": pod.name, "podUID": pod.uid, **fields})
