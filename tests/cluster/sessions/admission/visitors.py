"""A steady stream of execs, and how many of them were recorded."""

import json
import threading
from contextlib import contextmanager

from tests.cluster.harness import annotations, sessions, wait_until


def recorded(cluster, pod):
    now = cluster.current(pod)
    summary = json.loads(annotations(now).get("podshed.dev/state", "{}")).get("summary", {})
    return len(sessions(now)) + summary.get("count", 0)


@contextmanager
def visiting(cluster, pod):
    """The list fills with each kubectl's exit code."""
    codes, stop = [], threading.Event()

    def visit():
        while not stop.is_set():
            codes.append(cluster.exec(pod, "true", check=False).returncode)

    thread = threading.Thread(target=visit)
    thread.start()
    try:
        yield codes
    finally:
        stop.set()
        thread.join()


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
