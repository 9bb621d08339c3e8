"""A function call against podman and `kubectl run`, as whole processes on 10 kB of input."""

import json
import random
import secrets
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.report import Row
from tests.cluster.functions.rig import PODMAN_CONFIG, Broker, at_once, most_pods_since, once, pod_listing
from tests.cluster.harness import BUSYBOX, Cluster, run, wait_until
from tests.cluster.harness.namespace import own_namespace

INPUT = b"key: value\n" * 931
MAX_PODS = 16
# The kubelet tidies up after a pod for a moment, and on a small machine that would slow whichever went next.
SETTLE_SECONDS = 1.0


def measure(scale: float) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, own_namespace("bench") as scratch:
        functions = Cluster("podshed-functions", scratch.cleanup)
        broker = Broker(functions, Path(folder), "--spares=1", f"--max-pods={MAX_PODS}", "--warm", BUSYBOX)
        yield _warm(broker, rounds=max(2, round(9 * scale)))
        yield _burst(broker, calls=max(5, round(50 * scale)))
        broker.stop()
        yield _cold(functions, scratch, rounds=max(1, round(11 * scale)))


def _seconds(call: Callable[[], Any], *, exact: bool = True) -> float:
    # The kubelet looks at its containers once a second. A fixed pause would meet it in one phase each time.
    time.sleep(SETTLE_SECONDS + random.random())
    started = time.perf_counter()
    done = call()
    took = time.perf_counter() - started
    assert done.returncode == 0, done.stderr
    assert not exact or done.stdout == INPUT
    return took


def _compare(what: str, ours: list[float], theirs: list[float], target: float) -> Row:
    mine, peer = statistics.median(ours), statistics.median(theirs)
    result = f"median {mine / peer:.2f} x ({mine:.2f} s, {peer:.2f} s)"
    return Row(what, result, f"at most {target} x", mine / peer <= target)


def _warm(broker: Broker, rounds: int) -> Row:
    config = broker.folder / "containers.conf"
    config.write_text(PODMAN_CONFIG)
    run("podman", "pull", "--quiet", "--tls-verify=false", BUSYBOX)
    command = ["podman", "run", "--rm", "-i", "--network=none", BUSYBOX, "cat"]
    podman = partial(run, *command, stdin=INPUT, env={"CONTAINERS_CONF": config})
    podman()
    ours, theirs = [], []
    for _ in range(rounds):
        broker.spares(1)
        theirs.append(_seconds(podman))
        ours.append(_seconds(partial(broker.docker, BUSYBOX, "cat", stdin=INPUT)))
    wait_until(lambda: [call["warm"] for call in broker.events("call")] == [True] * rounds)
    return _compare("A warm function call against `podman run --rm -i`", ours, theirs, 0.75)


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
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(_seconds(partial(once, functions, BUSYBOX, "cat", stdin=INPUT)))
        command = ["run", f"cat-{secrets.token_hex(3)}", *flags, f"--image={BUSYBOX}", "--", "cat"]
        theirs.append(_seconds(partial(scratch.kubectl, *command, stdin=INPUT), exact=False))
    return _compare("A cold `podshed fn run` against `kubectl run -i --rm`", ours, theirs, 0.8)


def _burst(broker: Broker, calls: int) -> Row:
    inputs = [b"call: %d\n" % number + INPUT for number in range(calls)]
    broker.spares(1)
    before, started = pod_listing(broker.cluster), time.perf_counter()
    results = at_once(*(partial(broker.docker, BUSYBOX, "cat", stdin=data) for data in inputs))
    took = time.perf_counter() - started
    correct = sum(
        (done.returncode, done.stdout) == (0, data) for done, data in zip(results, inputs, strict=True)
    )
    most = most_pods_since(broker.cluster, before)
    return Row(
        f"{calls} function calls at once",
        f"{correct} correct in {took:.0f} s, at most {most} pods",
        f"all correct, at most {MAX_PODS} pods",
        correct == calls and most <= MAX_PODS,
    )
