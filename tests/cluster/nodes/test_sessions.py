"""The main job on three nodes. podshed's own pods stay on the first."""

from contextlib import contextmanager

import msgspec
import pytest

from devtools import hosts
from devtools.layout import NAMESPACE
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.sessions.ends.kubelet import Kubelets
from tests.cluster.eviction.steps import (
    GATED,
    mark,
    name,
    set_ready,
    state,
    stay,
    taint,
    under_rule,
    wait_blocked,
)
from tests.cluster.harness import build, is_ready, labels, run, sessions, wait_until
from tests.cluster.harness.node import evictions
from tests.cluster.plugin.driving import findings

pytestmark = pytest.mark.lengthy

RECREATE = {"strategy": {"type": "Recreate"}}


@pytest.fixture
def nodes(module_nodes):
    yield module_nodes
    module_nodes.restore()


def kubelets_finding(cluster, result, words):
    def says_so():
        found = findings(cluster)["kubelets"]
        assert found["result"] == result, found
        assert words in found["message"], found
        return found

    return wait_until(says_so, timeout=150)


@contextmanager
def kubelet_closed_to_pods(node, control_plane):
    """As a security group that admits only the API server."""
    iptables = (*hosts.on_network_of(hosts.named(node.name)), "iptables", "--wait")
    rule = ("INPUT", "-p", "tcp", "--dport", "10250", "!", "-s", control_plane.address, "-j", "DROP")
    run(*iptables, "--insert", *rule)
    try:
        yield
    finally:
        run(*iptables, "--delete", *rule)


def test_a_session_on_one_node_does_not_delay_a_pod_on_another(nodes, cluster):
    [occupied] = cluster.start(build.deployment("occupied", nodes[1].pinned, **RECREATE))
    [left] = cluster.start(build.deployment("left", nodes[2].pinned, under_rule("no-witness"), **RECREATE))
    with cluster.open_session(occupied) as shell:
        cluster.exec(left, "true")
        cluster.wait_evicted(left)
        assert "known from: kubelet" in wait_until(lambda: cluster.events(left, "SessionEnded"))[0]["message"]
        assert labels(cluster.current(occupied))["podshed.dev/session"] == "active"
        assert shell.send("echo here") == "here\n"
    cluster.wait_evicted(occupied)


def test_doctor_checks_the_kubelet_of_a_node_that_has_no_session(nodes, cluster):
    kubelets_finding(cluster, "ok", "all 3 nodes")
    with kubelet_closed_to_pods(nodes[2], nodes[0]):
        found = kubelets_finding(cluster, "failed", f"node {nodes[2].name}: it can't be reached")
        assert nodes[1].name not in found["message"]


async def test_a_scrape_tries_a_nodes_other_addresses_and_trusts_no_other_nodes_kubelet(nodes, cluster):
    second, third = nodes[1], nodes[2]
    vacant = second.address + "00"

    async def read_at(*addresses):
        listed = [{"type": "InternalIP", "address": address} for address in addresses]

        # The real Node would do, if its kubelet didn't put its own address back.
        async def get_node(*_, into):
            return msgspec.convert({"metadata": {"name": second.name}, "status": {"addresses": listed}}, into)

        async with Client(load_config()) as client:
            client.get = get_node
            return await Kubelets(client, NAMESPACE, print, verify=False).read(second.name)

    assert (await read_at(vacant, third.address, second.address)).idle == {"exec", "attach"}
    wrong = await read_at(vacant, third.address)
    assert not wrong.idle
    assert "another node's kubelet answered" in wrong.error


def test_a_daemon_sets_pods_go_one_at_a_time(nodes, cluster):
    cluster.apply(build.daemon_set("agent", GATED))
    pods = wait_until(lambda: len(found := cluster.list("pods")) == 3 and found)
    for pod in pods:
        set_ready(cluster, pod, True)
    taint(cluster, *pods)
    for gone in (1, 2, 3):
        [new] = wait_until(lambda: [p for p in cluster.list("pods", "!podshed.dev/taint") if not is_ready(p)])
        stay(cluster, *filter(cluster.current, pods), seconds=2)
        assert len(evictions(cluster.namespace)) == gone
        set_ready(cluster, new, True)
    assert sorted(pod["spec"]["nodeName"] for pod in cluster.list("pods")) == nodes.names


def test_a_lost_node_ends_no_session_and_holds_up_nobody_else(nodes, cluster, module_installation):
    lost = nodes[1]
    [pod] = cluster.start(build.deployment("web", lost.pinned, **RECREATE))
    cluster.apply(build.daemon_set("agent"))
    agents = {each["spec"]["nodeName"]: each for each in cluster.ready_pods("agent", 3)}
    shell = cluster.open_session(pod)
    with lost.cut_off():
        assert "can't be reached" in wait_until(lambda: state(cluster, pod).get("kubeletError"))
        assert wait_until(lambda: cluster.events(pod, "KubeletUnreadable"))
        lost.wait_not_ready()
        wait_until(lambda: not is_ready(cluster.get("pod", agents[lost.name])))
        cluster.exec(agents[nodes[2].name], "true")
        cluster.wait_evicted(agents[nodes[2].name])

        [session] = sessions(cluster.current(pod)).values()
        assert "ended" not in session
        assert not mark(cluster, pod, "evict-at")
        assert findings(cluster)["kubelets"]["result"] == "failed"
        lost.power_off()
    shell.kill()
    lost.power_on()
    cluster.wait_evicted(pod, timeout=150)


def start_surge_on(cluster, node, nodes):
    """The only pod of a Deployment is on `node`, and its replacement, which isn't ready, on another."""
    others = [each.name for each in nodes if each.name != node.name]
    cluster.kubectl("cordon", *others)
    cluster.apply(build.deployment("web", GATED))
    [pod] = wait_until(lambda: cluster.list("pods"))
    set_ready(cluster, pod, True)
    cluster.kubectl("cordon", node.name)
    cluster.kubectl("uncordon", *others)
    taint(cluster, pod)
    wait_blocked(cluster, pod, "waiting for its replacement")
    [replacement] = wait_until(lambda: cluster.list("pods", "!podshed.dev/taint"))
    wait_until(lambda: not cluster.current(pod)["metadata"].get("ownerReferences"))
    return pod, replacement


def drain(cluster, node, *flags):
    return cluster.kubectl(
        "drain", node.name, "--ignore-daemonsets", "--pod-selector=app=web", *flags, check=False
    )


def test_a_drain_in_mid_surge_is_refused_until_the_surge_has_ended(nodes, cluster):
    pod, replacement = start_surge_on(cluster, nodes[1], nodes)
    assert "declare no controller" in drain(cluster, nodes[1]).stderr
    stay(cluster, pod, seconds=1)
    set_ready(cluster, replacement, True)
    wait_until(lambda: drain(cluster, nodes[1]).returncode == 0)
    assert [name(each) for each in cluster.list("pods")] == [name(replacement)]


def test_a_forced_drain_in_mid_surge_respects_the_budget_and_leaves_no_stray_pod(nodes, cluster):
    cluster.apply(build.budget("web", minAvailable=1))
    pod, replacement = start_surge_on(cluster, nodes[1], nodes)
    assert "disruption budget" in drain(cluster, nodes[1], "--force", "--timeout=2s").stderr
    assert is_ready(cluster.current(pod))
    set_ready(cluster, replacement, True)
    assert drain(cluster, nodes[1], "--force").returncode == 0
    wait_until(lambda: [name(each) for each in cluster.list("pods")] == [name(replacement)])


def test_a_surge_outlasts_a_drain_of_its_replacements_node(nodes, cluster):
    pod, replacement = start_surge_on(cluster, nodes[1], nodes)
    scheduled = wait_until(lambda: (now := cluster.current(replacement))["spec"].get("nodeName") and now)
    assert drain(cluster, nodes.of(scheduled)).returncode == 0
    [second] = wait_until(lambda: cluster.list("pods", "!podshed.dev/taint"))
    assert is_ready(cluster.current(pod))
    set_ready(cluster, second, True)
    wait_until(lambda: [name(each) for each in cluster.list("pods")] == [name(second)])
