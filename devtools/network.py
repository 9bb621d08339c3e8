"""The cluster's network: a bridge for each node's pods, and a switch between the nodes. Nothing leads out.

The switch is a bridge in the first node's network namespace, which the caller must be in.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from devtools.layout import FIRST_NODE, MAX_NODES, SERVICE_NETWORK, Node
from devtools.shell import DevError, run

_SWITCH = "switch0"


def create_pod_bridge(node: Node) -> None:
    """Run in the node's own network namespace."""
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    _ip(
        "link set lo up",
        f"link add cni0 address {_mac(node, 0)} type bridge",
        f"address add {node.address}/{node.pod_network.partition('/')[2]} dev cni0",
        "link set cni0 up",
        f"route add {SERVICE_NETWORK} dev cni0",
    )


def add_cable(worker: Node, pid: int) -> None:
    """Give the network namespace of this process an eth0, with routes to every other node there may be."""
    if _SWITCH not in _links():
        _ip(f"link add {_SWITCH} address {_mac(FIRST_NODE, 1)} type bridge", f"link set {_SWITCH} up")
    remove_cable(worker)
    _ip(
        f"link add {worker.name} type veth peer name eth0 address {_mac(worker, 1)} netns {pid}",
        f"link set {worker.name} up",
        *_routes(FIRST_NODE, [worker], _SWITCH),
    )
    others = [node for node in map(Node, range(1, MAX_NODES + 1)) if node != worker]
    _ip("link set eth0 up", *_routes(worker, others, "eth0"), prefix=["nsenter", f"--net=/proc/{pid}/ns/net"])


def remove_cable(worker: Node) -> None:
    """It would go with the worker's namespace, but a socket that is still closing keeps that alive."""
    _ip_if_there(worker.name, f"link delete {worker.name}")


def plug_in(worker: Node) -> None:
    _ip(f"link set {worker.name} master {_SWITCH}")


def unplug(worker: Node) -> None:
    """Packets to and from the worker then vanish, with no error for either side."""
    _ip_if_there(worker.name, f"link set {worker.name} nomaster")


def has_cable(worker: Node) -> bool:
    return worker.name in _links()


def is_plugged_in(worker: Node) -> bool:
    return _links().get(worker.name) == _SWITCH


def keep_only(workers: Sequence[Node]) -> None:
    """Drop the first node's routes to any others."""
    if not workers:
        _ip_if_there(_SWITCH, f"link delete {_SWITCH}")
        return
    routes = json.loads(run("ip", "-json", "route", "show", "dev", _SWITCH))
    wanted = {worker.pod_network for worker in workers}
    for route in (route for route in routes if route["dst"] not in wanted):
        _ip(f"route delete {route['dst']}", f"neighbour delete {route['gateway']} dev {_SWITCH}")


def _routes(source: Node, targets: Iterable[Node], device: str) -> Iterable[str]:
    for target in targets:
        # Without ARP, a lost node stays silent as in a cloud, and doesn't turn into "no route to host".
        yield f"neighbour replace {target.address} lladdr {_mac(target, 1)} dev {device} nud permanent"
        via = f"via {target.address} dev {device} onlink"
        yield f"route replace {target.pod_network} {via} src {source.address}"


def _mac(node: Node, interface: int) -> str:
    return bytes([2, interface, *map(int, node.address.split("."))]).hex(":")


def _links() -> dict[str, str | None]:
    """Each interface, and the bridge that it is a port of."""
    return {link["ifname"]: link.get("master") for link in json.loads(run("ip", "-json", "link"))}


def _ip_if_there(link: str, command: str) -> None:
    try:
        _ip(command)
    except DevError:
        if link in _links():
            raise


def _ip(*commands: str, prefix: Sequence[str] = ()) -> None:
    run(*prefix, "ip", "-batch", "-", stdin="\n".join(commands) + "\n")
