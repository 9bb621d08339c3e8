"""How soon a pod goes after its last session while its node is busy, and what its witness weighs."""

import statistics
from collections.abc import Iterator
from datetime import UTC, datetime

from bench.report import Row
from devtools import processes
from devtools.api import Object
from tests.cluster.eviction.steps import LINGER, stay, under_rule
from tests.cluster.harness import build, evictions, name_of
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.witness.steps import SETTLE, occupy_the_node, wait_watched

TARGET_SECONDS, TARGET_MB = 10, 5


def measure(scale: float) -> Iterator[Row]:
    count = max(2, round(10 * scale))
    with own_namespace("bench") as cluster:
        occupy_the_node(cluster)
        used = build.labelled({"app": "used"}), under_rule("keep-nothing")
        cluster.apply(*(build.pod(f"pod-{n}", *used) for n in range(2 * count)))
        pods = cluster.ready_pods("used", 2 * count)
        shells = [cluster.open_session(pod) for pod in pods[:count]]
        for pod in pods[:count]:
            wait_watched(cluster, pod)
        stay(cluster, *pods, seconds=SETTLE)
        megabytes = [_peak_megabytes(cluster.get("pod", pod)) for pod in pods[:count]]
        left = {}
        for n, pod in enumerate(pods):
            if n < count:
                shells[n].end()
            else:
                cluster.exec(pod, "ls")
            left[name_of(pod)] = datetime.now(UTC)
            cluster.wait_evicted(pod)
        evicted = evictions(cluster.namespace)

    seconds = [(evicted[name] - at).total_seconds() - LINGER for name, at in left.items()]
    for what, own in (("a shell's end", seconds[:count]), ("an `ls`", seconds[count:])):
        yield Row(
            f"{what} on a busy node, to the eviction, beyond `linger`",
            f"median {statistics.median(own):.1f} s; the worst of {count} {max(own):.1f} s",
            f"within {TARGET_SECONDS} s",
            max(own) <= TARGET_SECONDS,
        )
    yield Row(
        "a watching witness's peak resident memory",
        f"{max(megabytes):.1f} MB, the most of {count}",
        f"under {TARGET_MB} MB",
        max(megabytes) < TARGET_MB,
    )


def _peak_megabytes(pod: Object) -> float:
    [status] = pod["status"]["ephemeralContainerStatuses"]
    process = processes.of_container(status["containerID"].partition("://")[2])
    assert process
    return process.peak_megabytes()
