"""What recording adds to an exec, and whether it keeps up with a burst."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

from bench.report import Row
from tests.cluster.harness import Cluster, build, sessions
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace

BLOCK = 10
EXECS_PER_POD = 4


def measure(scale: float) -> Iterator[Row]:
    with changing() as installation, own_namespace("bench") as watched:
        unwatched = watched.new_namespace()
        # The API server calls no webhook for a namespace that isn't listed. Bare pods are never evicted.
        values = {"namespaces": [watched.namespace], "strict": True}
        installation.upgrade(values | {"witness": {"enabled": False}})
        pair = watched, unwatched
        yield _overhead(
            "`kubectl exec` of `true`, with podshed against without", pair, 1, max(1, round(16 * scale))
        )
        blocks = max(1, round(4 * scale))
        yield _overhead("The same, for the first exec into each pod", pair, blocks * BLOCK, blocks)
        installation.upgrade(values | {"settle": "35s"})
        yield _overhead("The same into one pod, with witnesses", pair, 1, max(1, round(16 * scale)))
        yield _burst(watched, pod_count=max(2, round(50 * scale)))


def _overhead(what: str, pair: tuple[Cluster, Cluster], pod_count: int, blocks: int) -> Row:
    app = f"target-{pod_count}"
    for cluster in pair:
        cluster.apply(*(build.pod(f"{app}-{n}", build.labelled({"app": app})) for n in range(pod_count)))
    targets = {cluster: cycle(cluster.ready_pods(app, pod_count)) for cluster in pair}
    seconds: dict[Cluster, list[float]] = {cluster: [] for cluster in pair}
    for _ in range(blocks):
        for cluster, samples in seconds.items():
            for pod in islice(targets[cluster], BLOCK):
                started = time.perf_counter()
                cluster.exec(pod, "true")
                samples.append(time.perf_counter() - started)
    watched, unwatched = (cluster.list("pods", f"app={app}") for cluster in pair)
    assert all(map(sessions, watched))
    assert not any(map(sessions, unwatched))
    for cluster in pair:
        cluster.kubectl("delete", "pods", f"--selector=app={app}")
    on, off = (statistics.median(samples) * 1000 for samples in seconds.values())
    return Row(what, f"median {on / off:.2f} x ({on:.0f} ms, {off:.0f} ms)", "at most 1.2 x", on / off <= 1.2)


def _burst(cluster: Cluster, pod_count: int) -> Row:
    cluster.apply(*(build.pod(f"burst-{n}", build.labelled({"app": "burst"})) for n in range(pod_count)))
    targets = cluster.ready_pods("burst", pod_count) * EXECS_PER_POD
    with ThreadPoolExecutor(len(targets)) as pool:
        results = list(pool.map(lambda pod: cluster.exec(pod, "true", check=False), targets))
    refused = sum(result.returncode != 0 for result in results)
    counts = [len(sessions(pod)) for pod in cluster.list("pods", "app=burst")]
    # Capped for each pod, so that a retry's second record can't make up for a missing one.
    recorded = sum(min(count, EXECS_PER_POD) for count in counts)
    return Row(
        f"{len(targets)} execs at once over {pod_count} pods, `strict`",
        f"{recorded} recorded, {refused} refused",
        "every one recorded, none refused",
        (recorded, refused) == (len(targets), 0),
    )
