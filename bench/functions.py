"""A function call against podman and `kubectl run`, as whole processes on 10 kB of input."""

import json
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.pairs import alternate, ratio
from bench.report import Row
from tests.cluster.functions.rig import PODMAN_CONFIG, Broker, at_once, most_pods_since, once, pod_listing
from tests.cluster.harness import BUSYBOX, Cluster, build, run, wait_until
from tests.cluster.harness.namespace import own_namespace

INPUT = b"key: value\n" * 931
MAX_PODS = 16
# The kubelet tidies up after a pod for a moment, and on a small machine that would slow whichever went next.
SETTLE_SECONDS = 1.0


def measure(scale: float) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, own_namespace("bench") as scratch:
        functions = Cluster("podshed-functions", scratch.cleanup)
        broker = Broker(functions, Path(folder), "--spares=1", f"--max-pods={MAX_PODS}", "--warm", BUSYBOX)
        yield _warm(broker, rounds=max(2, round(15 * scale)))
        yield from _burst(broker, scratch, calls=max(5, round(50 * scale)), rounds=3 if scale >= 1 else 1)
        broker.stop()
        yield _cold(functions, scratch, rounds=max(1, round(15 * scale)))


def _echo(call: Callable[..., Any]) -> Callable[[], None]:
    def checked() -> None:
        done = call(stdin=INPUT)
        assert (done.returncode, done.stdout) == (0, INPUT), done.stderr

    return checked


def _warm(broker: Broker, rounds: int) -> Row:
    config = broker.folder / "containers.conf"
    config.write_text(PODMAN_CONFIG)
    run("podman", "pull", "--quiet", "--tls-verify=false", BUSYBOX)
    command = ["podman", "run", "--rm", "-i", "--network=none", BUSYBOX, "cat"]
    podman = _echo(partial(run, *command, env={"CONTAINERS_CONF": config}))
    podman()
    pairs = []
    for _ in range(rounds):
        broker.spares(1)
        pairs += [
            alternate(podman, _echo(partial(broker.docker, BUSYBOX, "cat")), 1, SETTLE_SECONDS)[0][::-1]
        ]
    wait_until(lambda: [call["warm"] for call in broker.events("call")] == [True] * rounds)
    return ratio("A warm function call against `podman run --rm -i`", pairs, 0.45)


def _cold(functions: Cluster, scratch: Cluster, rounds: int) -> Row:
    # As a function's pod does, this one skips the token and the pull.
    spec = json.dumps({"spec": {"automountServiceAccountToken": False}})
    flags = [
        "-i",
        "--rm",
        "--quiet",
        "--restart=Never",
        "--image-pull-policy=IfNotPresent",
        "--overrides",
        spec,
    ]

    def kubectl_run() -> None:  # it can lose output, so that isn't checked
        scratch.kubectl(
            "run", f"cat-{secrets.token_hex(3)}", *flags, f"--image={BUSYBOX}", "--", "cat", stdin=INPUT
        )

    pairs = alternate(_echo(partial(once, functions, BUSYBOX, "cat")), kubectl_run, rounds, SETTLE_SECONDS)
    return ratio("A cold `podshed fn run` against `kubectl run -i --rm`", pairs, 0.55)


def _burst(broker: Broker, scratch: Cluster, calls: int, rounds: int) -> Iterator[Row]:
    inputs = [b"call: %d\n" % number + INPUT for number in range(calls)]
    pairs, correct, most = [], 0, 0
    for _ in range(rounds):
        floor = _start_bare_pods(scratch, calls)
        broker.spares(1)
        before, started = pod_listing(broker.cluster), time.perf_counter()
        results = at_once(*(partial(broker.docker, BUSYBOX, "cat", stdin=data) for data in inputs))
        pairs.append((time.perf_counter() - started, floor))
        correct += sum(
            (done.returncode, done.stdout) == (0, data) for done, data in zip(results, inputs, strict=True)
        )
        most = max(most, most_pods_since(broker.cluster, before))
    yield ratio(f"{calls} function calls at once, against the start of {calls} bare pods", pairs, 1.2)
    yield Row(
        "The same: results and pods",
        f"{correct} of {calls * rounds} correct, in at most {most} pods",
        f"all correct, at most {MAX_PODS} pods",
        correct == calls * rounds and most <= MAX_PODS,
    )


def _start_bare_pods(cluster: Cluster, count: int) -> float:
    _wait_until_the_node_is_quiet()
    started = time.perf_counter()
    cluster.apply(*(build.pod(f"bare-{number}", build.labelled({"app": "bare"})) for number in range(count)))
    cluster.ready_pods("bare", count)
    took = time.perf_counter() - started
    cluster.kubectl("delete", "pods", "--selector=app=bare")
    _wait_until_the_node_is_quiet()
    return took


def _wait_until_the_node_is_quiet() -> None:
    """A pod's object goes long before the kubelet has removed its containers."""

    def busy_share() -> float:
        before = _idle_seconds()
        time.sleep(1)
        return 1 - (_idle_seconds() - before) / (os.cpu_count() or 1)

    wait_until(lambda: busy_share() < 0.3, "the machine to be idle", timeout=180)


def _idle_seconds() -> float:
    return float(Path("/proc/uptime").read_text().split()[1])
