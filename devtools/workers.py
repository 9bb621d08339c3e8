"""Adds nodes to the running cluster, and removes them. The caller must be on the cluster's network."""

import shutil

from devtools import api, cluster, components, hosts, network
from devtools.layout import FIRST_NODE, MAX_NODES, PKI, Node
from devtools.shell import DevError, say

_NODE_PROGRAMS = {
    "containerd": components.containerd,
    "kubelet": components.kubelet,
    "kube-proxy": components.proxy,
}


def is_sized(count: int) -> bool:
    """Whether there are just so many nodes, with none off, unplugged or without its kubelet."""
    nodes = hosts.nodes()
    return nodes == _first(count) and all(map(_is_whole, nodes))


def resize(count: int) -> None:
    """Leave the cluster with this many ready nodes. A node that is there but down is brought back."""
    wanted = _first(count)
    if surplus := [node for node in hosts.nodes() if node not in wanted]:
        say(f"removing {', '.join(node.name for node in surplus)}")
        for node in surplus:
            _remove(node)
    if missing := [node for node in wanted if not _is_whole(node)]:
        say(f"starting {', '.join(node.name for node in missing)}")
        for node in missing:
            start(node)
    network.keep_only(wanted[1:])
    has_new_flags = hosts.configure(FIRST_NODE, components.controller_manager(count))
    if surplus:
        # The API server may hold connections to webhooks on those nodes, and would lose a request to each.
        cluster.restart_control_plane()
    elif has_new_flags:
        cluster.restart("kube-controller-manager")
    for node in wanted:
        cluster.wait_until_ready(node)


def start(node: Node) -> None:
    """Do whatever is missing for the node to run. This doesn't wait for it."""
    if node != FIRST_NODE:
        if not (hosts.is_on(node) and network.has_cable(node)):
            hosts.power_on(node)
            network.add_cable(node, hosts.first_process(node).pid)
        network.plug_in(node)
    for program, command in _NODE_PROGRAMS.items():
        if not hosts.command_of(node, program):
            hosts.configure(node, command(node))


def power_off(worker: Node) -> None:
    """Unplug it first, so that no peer hears of its connections closing."""
    unplug(worker)
    hosts.power_off(worker)
    network.remove_cable(worker)


def unplug(worker: Node) -> None:
    if worker == FIRST_NODE:
        raise DevError(f"{worker.name} runs the control plane, so it can't be lost. Choose another node.")
    network.unplug(worker)


def _first(count: int) -> list[Node]:
    if not 1 <= count <= MAX_NODES:
        raise DevError(f"a cluster has 1 to {MAX_NODES} nodes, not {count}")
    return [Node(number) for number in range(1, count + 1)]


def _is_whole(node: Node) -> bool:
    connected = node == FIRST_NODE or network.is_plugged_in(node)
    return connected and hosts.is_on(node) and all(hosts.command_of(node, name) for name in _NODE_PROGRAMS)


def _remove(worker: Node) -> None:
    hosts.power_off(worker)
    network.remove_cable(worker)
    api.request("DELETE", f"/api/v1/nodes/{worker.name}", none_on=[404])
    # Kubernetes would take a minute to give these pods up.
    pods = api.request("GET", f"/api/v1/pods?fieldSelector=spec.nodeName={worker.name}") or {}
    for pod in pods["items"]:
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        api.request("DELETE", path, options, none_on=[404, 409])
    for file in PKI.glob(f"{worker.name}.*"):
        file.unlink()
    shutil.rmtree(worker.logs, ignore_errors=True)
    shutil.rmtree(worker.state)  # last, so that a removal that was killed is done again
