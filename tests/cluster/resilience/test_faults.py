"""For a longer run: ./dev test tests/cluster/resilience --fault-seed=7 --fault-rounds=5"""

import random
from datetime import datetime

import pytest

from devtools import registry
from tests.cluster.harness import audit_log, build, holds_for, labels, name_of, sessions, wait_until
from tests.cluster.resilience import faults

# Kubernetes may hold a unit of a disruption budget for 120 s after an eviction that was cut short.
SETTLED = 240


@pytest.fixture(scope="module")
def next_release(module_installation):
    """Values that name the same image by another tag."""
    image = module_installation.image
    registry.copy(f"docker://{image}", f"{image}-next")
    return {"image": {"tag": f"{image.rpartition(':')[2]}-next"}}


def removals(cluster):
    """What podshed has done to remove pods, as the API server saw it: (verb, pod's name, time)."""
    return [
        (
            event["objectRef"].get("subresource", "delete"),
            event["objectRef"]["name"],
            datetime.fromisoformat(event["stageTimestamp"]),
        )
        for event in audit_log(cluster.namespace)
        if event["user"]["username"].startswith("system:serviceaccount:podshed:")
        and (event["verb"] == "delete" or event["objectRef"].get("subresource") == "eviction")
        and event["responseStatus"]["code"] < 300
        and "dryRun" not in event["requestURI"]
    ]


def test_an_upgrade_that_replaces_every_process_loses_no_open_session(
    cluster, module_installation, next_release
):
    installation = module_installation
    pods = cluster.start(build.deployment("web", replicas=2))
    shells = [cluster.open_session(pod, spdy=bool(index)) for index, pod in enumerate(pods)]
    records = [sessions(cluster.current(pod)) for pod in pods]
    old = {name_of(pod) for part in ("recorder", "evicter") for pod in installation.pods(part)}

    installation.upgrade(next_release)

    assert not old & {name_of(pod) for part in ("recorder", "evicter") for pod in installation.pods(part)}
    holds_for(faults.LINGER_AND_SETTLE, lambda: all(cluster.current(pod) for pod in pods))
    for pod, shell, before in zip(pods, shells, records, strict=True):
        now = cluster.current(pod)
        assert (labels(now)["podshed.dev/session"], sessions(now)) == ("active", before)
        assert shell.end() == 0
    for pod in pods:
        cluster.wait_evicted(pod)


@pytest.mark.lengthy
@pytest.mark.timeout(0)  # every wait in it is bounded, and the number of rounds is an option
def test_faults_lose_no_session_and_evict_nothing_wrongly(
    cluster, module_installation, next_release, pytestconfig
):
    installation, seed = module_installation, pytestconfig.getoption("--fault-seed")
    strict = not pytestconfig.getoption("--fault-audit")
    cluster.apply(*faults.WORKLOADS)
    installation.upgrade({**next_release, "strict": strict})
    installation.audit(not strict, with_writes=True)
    clean = cluster.ready_pods("clean", 2) + cluster.ready_pods("database")
    cluster.ready_pods("web", faults.WEB_REPLICAS)
    cluster.ready_pods("guarded", 2)
    run = faults.FaultRun(cluster, installation, random.Random(seed), strict)

    def within_budget():
        assert len(faults.running(cluster, "web")) >= faults.WEB_REPLICAS - 1

    for step in faults.plan(seed, pytestconfig.getoption("--fault-rounds")):
        print(step)
        getattr(run, step)()
        within_budget()
    run.close_all()

    due = [visit.pod for visit in run.visits if labels(visit.pod)["app"] != "database"] + run.tripped

    def left():
        within_budget()
        pods = faults.running(cluster, "web") + faults.running(cluster, "guarded")
        return [pod["metadata"] for pod in pods if name_of(pod) in map(name_of, due)]

    wait_until(lambda: not left(), "every due pod to go", timeout=SETTLED)
    assert all(cluster.current(pod) for pod in clean), "a clean pod, or one under a closed budget, has gone"

    removed = removals(cluster)
    assert {verb for verb, _, _ in removed} == {"eviction"}
    assert {name for _, name, _ in removed} <= run.touched
    assert not [
        (name, at, visit)
        for _, name, at in removed
        for visit in run.visits
        if name == name_of(visit.pod) and visit.opened < at < visit.closed
        if name not in map(name_of, run.tripped)
    ]
    cluster.kubectl("delete", "poddisruptionbudget", "database")
    cluster.wait_evicted(clean[-1], timeout=SETTLED)
