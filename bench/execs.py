"""What recording adds to an exec, and whether it keeps up with a burst."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from bench.pairs import alternate, ratio
from bench.report import Row
from tests.cluster.harness import Cluster, build, sessions
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace

EXECS_PER_POD = 4


def measure(scale: float) -> Iterator[Row]:
    with changing() as installation, own_namespace("bench") as watched:
        unwatched = watched.new_namespace()
        # The API server calls no webhook for a namespace that isn't listed. Bare pods are never evicted.
        values = {"namespaces": [watched.namespace], "strict": True}
        installation.upgrade(values | {"witness": {"enabled": False}})
        pair = watched, unwatched
        count = max(2, round(100 * scale))
        yield _overhead(
            "The first `kubectl exec` into a pod, with podshed against without",
            pair,
            count // 3 + 1,
            count // 3 + 1,
        )
        yield _overhead("The same, again and again into one pod", pair, 1, count)
        installation.upgrade(values | {"settle": "35s"})
        yield _overhead("The same, with witnesses", pair, 1, count)
        yield _burst(watched, pod_count=max(2, round(50 * scale)))


def _overhead(what: str, pair: tuple[Cluster, Cluster], pod_count: int, count: int) -> Row:
    app = f"target-{pod_count}"
    for cluster in pair:
        cluster.apply(*(build.pod(f"{app}-{n}", build.labelled({"app": app})) for n in range(pod_count)))

    def entering(cluster: Cluster) -> Callable[[], object]:
        pods = cycle(cluster.ready_pods(app, pod_count))
        return lambda: cluster.exec(next(pods), "true")

    pairs = alternate(entering(pair[0]), entering(pair[1]), count, pause=0.1)
    watched, unwatched = (cluster.list("pods", f"app={app}") for cluster in pair)
    assert all(map(sessions, watched))
    assert not any(map(sessions, unwatched))
    for cluster in pair:
        cluster.kubectl("delete", "pods", f"--selector=app={app}")
    return ratio(what, pairs, 1.1)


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
