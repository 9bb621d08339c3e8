"""The nodes of ./dev up --nodes, and the fixture's ways to lose one."""

import json
import socket
from pathlib import Path

import pytest

from devtools import hosts, processes
from devtools.shell import DevError
from tests.cluster.harness import NODE_IP, NODE_NAME, build, name_of, run, wait_until
from tests.cluster.harness.node import process_of

KUBELET_PORT = 10250


@pytest.fixture(scope="module")
def web(module_nodes, module_cluster):
    """By node, a pod that answers with its own name, and the address of a Service with only that pod."""
    serve = build.container("main", "hostname >/tmp/index.html; exec httpd -f -p 80 -h /tmp")
    never_evicted = build.labelled({"test-policy": "mark"})
    for node in module_nodes:
        service = {"selector": {"app": node.name}, "ports": [{"port": 80}]}
        module_cluster.apply(
            build.pod(node.name, serve, never_evicted, node.pinned),
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": node.name}, "spec": service},
        )
    return {
        name: (module_cluster.ready_pods(name)[0], module_cluster.get("service", name)["spec"]["clusterIP"])
        for name in module_nodes.names
    }


def fetch(cluster, pod, address):
    return cluster.exec(pod, "timeout", "3", "wget", "-qO-", address, check=False).stdout.strip()


def connect(node):
    return socket.create_connection((node.address, KUBELET_PORT), timeout=2)


def test_each_node_runs_its_pods_with_its_own_containerd_and_network(module_nodes, web):
    assert (module_nodes[0].name, module_nodes[0].address) == (NODE_NAME, NODE_IP)
    runtimes = [hosts.process(hosts.named(name), "containerd") for name in module_nodes.names]
    assert len({Path(f"/proc/{runtime.pid}/ns/net").readlink() for runtime in runtimes}) == 3
    for node in module_nodes:
        pod, _ = web[node.name]
        assert (module_nodes.of(pod).name, pod["status"]["hostIP"]) == (node.name, node.address)
        shim = processes.find(process_of(pod).parent)
        assert shim.parent == hosts.first_process(hosts.named(node.name)).pid


def test_every_pod_reaches_every_pod_by_its_address_and_by_its_service(module_cluster, web):
    addresses = " ".join(f"{pod['status']['podIP']} {service}" for pod, service in web.values())
    script = f"for address in {addresses}; do timeout 3 wget -qO- $address; done"
    for pod, _ in web.values():
        wait_until(
            lambda pod=pod: (
                module_cluster.exec(pod, "sh", "-c", script).stdout.split() == sorted([*web, *web])
            )
        )


def test_a_node_that_is_cut_off_is_silent_and_its_pods_run_on(module_nodes, module_cluster, web):
    _, second, third = module_nodes
    pod, _ = web[third.name]
    process = process_of(pod)
    with third.cut_off():
        with pytest.raises(TimeoutError):
            connect(third)
        assert fetch(module_cluster, second.name, pod["status"]["podIP"]) == ""
    assert fetch(module_cluster, second.name, pod["status"]["podIP"]) == name_of(pod)
    assert process.is_alive()


def test_a_stopped_kubelet_refuses_connections_and_its_pods_run_on(module_nodes, module_cluster, web):
    first, second, _ = module_nodes
    pod, _ = web[second.name]
    second.stop_kubelet()
    with pytest.raises(ConnectionRefusedError):
        connect(second)
    assert fetch(module_cluster, first.name, pod["status"]["podIP"]) == name_of(pod)
    second.start_kubelet()
    wait_until(lambda: module_cluster.exec(pod, "hostname").stdout == f"{name_of(pod)}\n")


def test_a_node_loses_power_without_a_goodbye_turns_not_ready_and_comes_back(
    module_nodes, module_cluster, web
):
    first, _, third = module_nodes
    pod, service = web[third.name]
    process = process_of(pod)
    with connect(third) as connection:
        third.power_off()
        with pytest.raises(TimeoutError):
            connection.recv(1)
    assert not process.is_alive()
    third.wait_not_ready()

    third.power_on()
    assert third.is_ready()
    wait_until(lambda: fetch(module_cluster, first.name, service) == name_of(pod))
    assert module_cluster.current(pod)["status"]["containerStatuses"][0]["restartCount"] == 1


def test_the_control_planes_node_cannot_be_lost(module_nodes):
    with pytest.raises(DevError, match="node1 runs the control plane"):
        module_nodes[0].power_off()


def test_a_shrink_leaves_nothing_of_a_running_or_a_lost_node(module_nodes, module_cluster, web):
    workers = hosts.nodes()[1:]
    cgroups = [cgroup for worker in workers for cgroup in hosts.cgroups_of(worker)]
    running = [process_of(module_cluster.ready_pods(worker.name)[0]) for worker in workers]
    running += [hosts.keeper(worker) for worker in workers]
    survivor = process_of(web[NODE_NAME][0])
    module_nodes[2].power_off()

    module_nodes.resize(1)
    assert [name_of(node) for node in module_cluster.list("nodes")] == [NODE_NAME]
    assert [name_of(pod) for pod in module_cluster.list("pods")] == [NODE_NAME]
    assert [process for process in running if process.is_alive()] == []
    assert [path for path in [*cgroups, *(worker.state for worker in workers)] if path.exists()] == []
    links = {link["ifname"] for link in json.loads(run("ip", "-json", "link").stdout)}
    assert not links & {"switch0", *(worker.name for worker in workers)}
    assert "via" not in run("ip", "route").stdout
    assert survivor.is_alive()
