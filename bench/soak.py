"""Ten minutes of people, taints, rollouts and killed podshed processes on two nodes, under steady traffic."""

import random
import signal
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import count

from bench import soak_faults
from bench.report import Row
from bench.soak_faults import Object, Visit
from devtools.processes import Process
from devtools.shell import say
from tests.cluster.harness import (
    Cluster,
    Installation,
    annotations,
    build,
    evictions,
    is_ready,
    labels,
    name_of,
    wait_until,
)
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.harness.node import process_of
from tests.cluster.harness.nodes import several_nodes
from tests.cluster.harness.traffic import repeating

REPLICAS = {"web": 3, "solo": 1}
PEOPLE = 2
# Like any server that rolls out without errors, it goes on until its Service has dropped it.
SERVER = build.container(
    "main",
    "echo ok >/tmp/index.html; httpd -p 8080 -h /tmp; trap 'sleep 3; exit' TERM; sleep 1d & wait",
    readinessProbe={"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5},
)
RESTARTED = "kubectl.kubernetes.io/restartedAt"


@dataclass
class Soak:
    cluster: Cluster
    installation: Installation
    dice: random.Random = field(default_factory=lambda: random.Random(1))
    numbers: Iterator[int] = field(default_factory=count)

    def visit(self) -> Visit | None:
        pod, user = self._some_pod(), f"user-{next(self.numbers)}"
        try:
            shell = self.cluster.open_session(pod, user=user, groups=["system:masters"], timeout=20)
        except AssertionError as error:  # it is being replaced, or its recorder has just been killed
            say(f"Soak: a shell didn't open: {error}")
            return None
        opened, was_going = datetime.now(UTC), self.cluster.current(pod) is None
        time.sleep(self.dice.uniform(1, 20))
        closed = datetime.now(UTC)
        was_cut = not shell.is_open or shell.end() != 0
        template = self.cluster.get("deployment", labels(pod)["app"])["spec"]["template"]
        was_rolled_over = annotations(template).get(RESTARTED) != annotations(pod).get(RESTARTED)
        return Visit(user, pod, opened, closed, was_cut and not was_going, was_rolled_over)

    def taint(self) -> object:
        return self.cluster.kubectl(
            "label", "pod", name_of(self._some_pod()), "podshed.dev/taint=evict", check=False
        )

    def roll_out(self) -> object:
        return self.cluster.kubectl("rollout", "restart", f"deployment/{self.dice.choice([*REPLICAS])}")

    def kill(self, victims: list[Callable[[], Object]]) -> object:
        victims.append(victims.pop(0))
        return self.installation.signal(victims[0](), signal.SIGKILL)

    def strays(self) -> list[str]:
        return [
            name
            for app, replicas in REPLICAS.items()
            for name in soak_faults.strays(self.cluster.list("pods", f"app={app}"), replicas)
        ]

    def unrecorded(self, visits: list[Visit]) -> list[str]:
        return soak_faults.unrecorded(visits, self.cluster.list("podrecords"))

    def _some_pod(self) -> Object:
        pods: list[Object] = wait_until(lambda: [pod for pod in self.cluster.list("pods") if is_ready(pod)])
        return self.dice.choice(pods)


def measure(scale: float) -> Iterator[Row]:
    seconds = 600 * scale
    with several_nodes(2), changing() as installation, own_namespace("bench") as cluster:
        installation.upgrade({"strict": True})
        # New pods have no back-off from the kills.
        installation.cleanup.callback(installation.kubectl, "rollout", "restart", "deployment")
        soak, addresses = Soak(cluster, installation), [_serve(cluster, *each) for each in REPLICAS.items()]
        cluster.apply(build.budget("web", maxUnavailable=1))
        recorder = installation.pods("recorder")[0]
        with ExitStack() as traffic:
            answers = [traffic.enter_context(repeating(partial(_ask, each), 0.05)) for each in addresses]
            with ExitStack() as people:
                visited = [people.enter_context(repeating(soak.visit, 6)) for _ in range(PEOPLE)]
                taints = people.enter_context(repeating(soak.taint, 17))
                rollouts = people.enter_context(repeating(soak.roll_out, 71))
                # A process must live for a while before its memory says anything.
                with repeating(partial(soak.kill, [lambda: recorder, installation.leader]), 47) as kills:
                    time.sleep(seconds * 0.6)
                time.sleep(seconds * 0.1)
                peaks = _peaks(installation)
                time.sleep(seconds * 0.3)
                growth = max(process.peak_megabytes() - before for process, before in peaks)
            visits = [visit for each in visited for visit in each if visit]
            with suppress(AssertionError):
                wait_until(lambda: not soak.strays() and not soak.unrecorded(visits), timeout=180)
        evicted = evictions(cluster.namespace)
        requests = [answer for each in answers for answer in each]
        done = f"{len(evicted)} evictions, {len(taints)} taints, {len(rollouts)} rollouts, {len(kills)} kills"
        yield Row(f"Soak of {seconds / 60:g} minutes", done)
        tries = sum(map(len, visited))
        yield Row("Soak: shells that didn't open", f"{tries - len(visits)} of {tries}")
        yield _none("Soak: failed requests", [each for each in requests if each], len(requests))
        yield _none("Soak: shells that were cut", soak_faults.cut(visits, evicted), len(visits))
        yield _none("Soak: sessions missing from the history", soak.unrecorded(visits), len(visits))
        yield _none("Soak: stray pods", soak.strays(), len(cluster.list("pods")))
        yield Row("Soak: growth of any process's peak memory", f"{growth:.1f} MB", "under 1 MB", growth < 1)


def _serve(cluster: Cluster, app: str, replicas: int) -> str:
    cluster.start(
        build.deployment(app, SERVER, build.spec(terminationGracePeriodSeconds=5), replicas=replicas)
    )
    cluster.kubectl("expose", "deployment", app, "--port=8080")
    address = f"http://{cluster.get('service', app)['spec']['clusterIP']}:8080"
    wait_until(lambda: not _ask(address))
    return address


def _ask(address: str) -> str:
    """What went wrong, if anything."""
    try:
        with urllib.request.urlopen(address, timeout=5) as answer:
            assert answer.read() == b"ok\n"
    except Exception as error:
        return f"{datetime.now(UTC):%T.%f} {address}: {error!r}"
    return ""


def _peaks(installation: Installation) -> list[tuple[Process, float]]:
    def processes() -> list[Process]:
        return [
            process_of(pod)
            for part in ("recorder", "evicter")
            for pod in installation.pods(part)
            if is_ready(pod)
        ]

    return [(process, process.peak_megabytes()) for process in wait_until(processes)]


def _none(measure: str, faults: list[str], of: int) -> Row:
    for fault in faults[:10]:
        say(f"{measure}: {fault}")
    return Row(measure, f"{len(faults)} of {of:,}", "none", not faults)
