"""`kubectl podshed status` against `kubectl get pods`, as whole processes."""

from collections.abc import Iterator
from functools import partial

from bench.pairs import alternate, ratio
from bench.report import Row
from tests.cluster.harness import build, run
from tests.cluster.harness.namespace import own_namespace

PODS = 10


def measure(scale: float) -> Iterator[Row]:
    with own_namespace("bench") as cluster:
        marked = build.unscheduled(), build.labelled({"podshed.dev/taint": "mark"})
        cluster.apply(*(build.pod(f"pod-{number}", *marked) for number in range(PODS)))

        def listing(*command: str) -> None:
            assert run("kubectl", *command, "-n", cluster.namespace).stdout.count("pod-") == PODS

        both = partial(listing, "podshed", "status"), partial(listing, "get", "pods")
        pairs = alternate(*both, max(2, round(40 * scale)), pause=0.1)
    yield ratio("`kubectl podshed status` against `kubectl get pods`", pairs, 3.5)
