"""A seeded run of sessions and keystone exits, with faults in between, that notes what it did."""

import random
import signal
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from podshed.kube.leaderelection import LEASE_SECONDS
from tests.cluster.harness import Session, build, labels, name_of, sessions, wait_until
from tests.cluster.harness.node import process_of

FAULTS = ["kill_recorders", "kill_leader", "freeze_leader", "restart_api_server", "restart_kubelet"]
LINGER_AND_SETTLE = 7
WEB_REPLICAS = 4
WORKLOADS = [
    build.deployment("web", replicas=WEB_REPLICAS),
    build.budget("web", maxUnavailable=1),
    build.deployment(
        "guarded", build.container("guard"), build.labelled({"podshed.dev/keystone": "guard"}), replicas=2
    ),
    build.stateful_set("database"),
    build.budget("database", maxUnavailable=0),
    build.deployment("clean", replicas=2),
]


def plan(seed, rounds):
    """Each round has every fault once, each with sessions opening and closing on both sides of it."""
    choose = random.Random(seed)
    steps = ["open_on_database"]
    for _ in range(rounds):
        trip_before = choose.choice(FAULTS)
        in_flight = choose.sample(FAULTS, 3)
        watched = choose.sample(FAULTS, 2)
        for fault in choose.sample(FAULTS, len(FAULTS)):
            steps += choose.sample(["open", "open", "close"], 3)
            steps += ["lull", "open"] * (fault in in_flight)
            steps += ["trip_keystone"] * (fault == trip_before)
            steps += [fault, *["open_on_web", "stay"] * (fault in watched)]
            steps += choose.sample(["open", "close", "close"], 3)
    return steps


@dataclass
class Visit:
    pod: dict
    shell: Session
    opened: datetime
    closed: datetime | None = None


@dataclass
class FaultRun:
    cluster: object
    installation: object
    choose: random.Random
    strict: bool
    visits: list = field(default_factory=list)
    touched: set = field(default_factory=set)  # names; an exec that fails may still have marked its pod
    tripped: list = field(default_factory=list)
    attempts: int = 0
    leaderless_until: float = 0

    def open(self, app=None):
        """A refused user tries again."""
        app = app or self.choose.choice(["web", "web", "web", "guarded"])
        pod, shell, user = wait_until(lambda: self._try_to_open(app), f"a shell in {app}", interval=1)

        def recorded():
            now = self.cluster.current(pod)
            if now is None:
                return True
            summary = now["metadata"].get("annotations", {}).get("podshed.dev/state", "")
            return user in {session["user"] for session in sessions(now).values()} or f'"{user}"' in summary

        if self.strict:
            assert recorded(), f"{user} has a shell in {name_of(pod)}, which has no record of it"
        else:
            wait_until(recorded, f"the audit feed to put {user} on {name_of(pod)}", timeout=240)
        self.visits.append(Visit(pod, shell, datetime.now(UTC)))

    def _try_to_open(self, app):
        pods = self._running(app)
        assert pods
        # A pod that is about to be evicted is the interesting one to enter.
        due = [pod for pod in pods if labels(pod).get("podshed.dev/session") == "completed"]
        pod = self.choose.choice(due or pods)
        self.attempts += 1
        user = f"user-{self.attempts}"
        self.touched.add(name_of(pod))
        spdy = self.choose.random() < 0.5
        shell = self.cluster.open_session(pod, spdy=spdy, user=user, groups=["system:masters"], timeout=15)
        return pod, shell, user

    def open_on_database(self):
        self.open("database")

    def open_on_web(self):
        self.open("web")

    def stay(self):
        """Keep sessions open for as long as a leader would need to take over and evict under them."""
        time.sleep(max(self.leaderless_until - time.monotonic(), 0) + LINGER_AND_SETTLE + 2)

    def close(self):
        if self._open_visits():
            self._close(self.choose.choice(self._open_visits()))

    def close_all(self):
        for visit in self._open_visits():
            self._close(visit)

    def lull(self):
        """Sessions are known to have ended only once the node has none, and then evictions begin."""
        self.close_all()
        wait_until(lambda: not self.cluster.list("pods", "podshed.dev/session=active"), timeout=150)
        time.sleep(self.choose.uniform(0, 2))  # the next step falls somewhere within linger

    def trip_keystone(self):
        pods = wait_until(
            lambda: [p for p in self._running("guarded") if "podshed.dev/taint" not in labels(p)]
        )
        pod = self.choose.choice(pods)
        try:
            guard = process_of(pod, "guard")
        except AssertionError:  # evicted this very moment
            return
        self.touched.add(name_of(pod))
        self.tripped.append(pod)
        guard.signal(signal.SIGKILL)

    def kill_recorders(self):
        pods = self.installation.pods("recorder")
        for pod in self.choose.sample(pods, self.choose.randint(1, len(pods))):
            self.installation.kill(pod)

    def kill_leader(self):
        self.installation.kill(self.installation.leader())
        self.leaderless_until = time.monotonic() + LEASE_SECONDS

    def freeze_leader(self):
        """The run goes on meanwhile, so the leader wakes up to a world that has changed."""
        process = self.installation.signal(self.installation.leader(), signal.SIGSTOP)
        thaw = threading.Timer(LEASE_SECONDS + 5, process.signal, [signal.SIGCONT])
        thaw.start()
        self.leaderless_until = time.monotonic() + LEASE_SECONDS
        self.cluster.cleanup.callback(thaw.join)

    def restart_api_server(self):
        self._restart("kube-apiserver")

    def restart_kubelet(self):
        self._restart("kubelet")

    def _restart(self, program):
        cut, at = self._open_visits(), datetime.now(UTC)  # every stream passes through both programs
        self.installation.restart(program)
        for visit in cut:
            visit.shell.kill()
            visit.closed = at

    def _close(self, visit):
        visit.closed = datetime.now(UTC)
        if self.choose.random() < 0.5 and visit.shell.is_open:
            visit.shell.end()
        visit.shell.kill()

    def _open_visits(self):
        return [visit for visit in self.visits if visit.closed is None]

    def _running(self, app):
        return running(self.cluster, app)


def running(cluster, app):
    """Not "ready": a restarted kubelet may say for a moment that no pod is."""
    return [
        pod
        for pod in cluster.list("pods", f"app={app}")
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
    ]
