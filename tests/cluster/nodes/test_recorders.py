"""Where the recorders run, and what happens when that node goes."""

import pytest

from tests.cluster.eviction.steps import name
from tests.cluster.harness import build, wait_until
from tests.cluster.plugin.driving import findings
from tests.cluster.sessions.admission.visitors import recorded, serving_recorders, visiting, wait_recording

pytestmark = pytest.mark.lengthy


def test_on_the_hosts_network_they_serve_on_the_given_port_and_upgrade_with_no_loss(
    module_nodes, module_installation, cluster
):
    module_nodes.resize(2)  # as many as there are replicas, so an upgrade has no spare node
    [pod] = cluster.start(build.pod("web", module_nodes[0].pinned))
    values = {"hostNetwork": True, "recorder": {"port": 10260, "metricsPort": 10261}}
    module_installation.upgrade(values)
    addresses = {each["status"]["podIP"] for each in module_installation.pods("recorder")}
    assert addresses == {node.address for node in module_nodes}
    [endpoints] = module_installation.list("endpointslices", "kubernetes.io/service-name=podshed-recorder")
    assert [port["port"] for port in endpoints["ports"]] == [10260]

    wait_recording(cluster, pod)
    before, old = recorded(cluster, pod), serving_recorders(module_installation)
    with visiting(cluster, pod) as codes:
        module_installation.upgrade(values | {"podAnnotations": {"example.com/upgraded": "yes"}})
    assert not old & serving_recorders(module_installation)
    assert recorded(cluster, pod) - before == len(codes) == codes.count(0)


def test_when_the_node_of_every_recorder_and_evicter_is_lost_they_move_and_go_on(
    module_nodes, module_installation, cluster
):
    first, lost = module_nodes[0], module_nodes[1]
    [pod] = cluster.start(build.deployment("web", first.pinned, strategy={"type": "Recreate"}))
    others = [each for each in module_nodes.names if each != lost.name]
    cluster.kubectl("cordon", *others)
    module_installation.upgrade({"podAnnotations": {"example.com/moved": "yes"}})
    cluster.kubectl("uncordon", *others)
    own = module_installation.pods("recorder") + module_installation.pods("evicter")
    assert {each["spec"]["nodeName"] for each in own} == {lost.name}
    shell = cluster.open_session(pod)

    lost.power_off()
    assert cluster.exec(pod, "echo", "in").stdout == "in\n"
    assert findings(cluster)["webhook"]["result"] == "failed"
    assert recorded(cluster, pod) == 1

    # Well before the five minutes for which Kubernetes would leave them there.
    wait_until(lambda: serving_recorders(module_installation) - set(map(name, own)), timeout=180)
    wait_recording(cluster, pod)
    assert shell.send("echo here") == "here\n"
    shell.end()
    cluster.wait_evicted(pod)
