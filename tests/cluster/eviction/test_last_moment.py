"""What happens between the evicter's decision and the eviction, while a slow webhook holds its request."""

import pytest

from podshed.eviction.api import force
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.objects import Metadata
from tests.cluster.eviction.steps import PLAIN, enter_at_the_last_moment, name, pending, stay, taint
from tests.cluster.harness import build, sessions, wait_until
from tests.cluster.harness.stalling import stalling

pytestmark = pytest.mark.usefixtures("podshed")


def test_a_session_that_opens_during_the_dry_run_keeps_its_pod(cluster):
    [pod] = cluster.start(PLAIN)
    shell = enter_at_the_last_moment(cluster, pod)
    stay(cluster, pod)
    assert shell.send("echo here") == "here\n"


def test_nobody_gets_in_once_the_eviction_is_on_its_way(cluster):
    [pod] = cluster.start(PLAIN)
    with stalling(cluster, "eviction") as has_arrived:
        taint(cluster, pod)
        wait_until(has_arrived)
        assert "is being replaced" in cluster.exec(pod, "true", check=False).stderr
        assert not sessions(cluster.get("pod", pod))
    cluster.wait_evicted(pod)


def test_an_eviction_that_is_on_its_way_spares_a_successor_of_the_same_name(cluster):
    [pod] = pending(cluster, build.stateful_set("db", build.unscheduled()))
    with stalling(cluster, "eviction") as has_arrived:
        taint(cluster, pod)
        wait_until(has_arrived)
        cluster.kubectl("delete", "pod", name(pod), "--wait=false")
        [successor] = wait_until(lambda: cluster.list("pods", "!podshed.dev/taint"))
    assert name(successor) == name(pod)
    stay(cluster, successor)


async def test_so_does_a_forced_deletion(cluster):
    [successor] = pending(cluster, build.pod("db", build.unscheduled()))
    async with Client(load_config()) as client:
        assert not await force(client, Metadata(name="db", namespace=cluster.namespace, uid="an-earlier-pod"))
    assert cluster.current(successor)
