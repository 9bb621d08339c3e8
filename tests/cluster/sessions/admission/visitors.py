"""A steady stream of execs, and how many of them were recorded."""

import json

from tests.cluster.harness import annotations, sessions, wait_until
from tests.cluster.harness.traffic import repeating


def recorded(cluster, pod):
    now = cluster.current(pod)
    summary = json.loads(annotations(now).get("podshed.dev/state", "{}")).get("summary", {})
    return len(sessions(now)) + summary.get("count", 0)


def visiting(cluster, pod):
    """The list fills with each kubectl's exit code."""
    return repeating(lambda: cluster.exec(pod, "true", check=False).returncode)


def serving_recorders(podshed):
    """The names of the pods that the recorder's Service sends requests to."""
    slices = podshed.list("endpointslices", "kubernetes.io/service-name=podshed-recorder")
    endpoints = (endpoint for each in slices for endpoint in each["endpoints"] or ())
    return {endpoint["targetRef"]["name"] for endpoint in endpoints if endpoint["conditions"]["ready"]}


def wait_recording(cluster, pod):
    """Until an exec is recorded. kube-proxy takes a moment to follow a Service's endpoints."""

    def is_recorded():
        before = recorded(cluster, pod)
        cluster.exec(pod, "true")
        return recorded(cluster, pod) > before

    wait_until(is_recorded)
