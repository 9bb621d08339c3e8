"""A node as a machine, seen from outside: its power, its programs and its files."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from devtools import cgroups, processes, tools
from devtools.layout import CHECKOUT, CLUSTER_NAME, FIRST_NODE, MAX_NODES, Node
from devtools.processes import Process
from devtools.shell import DevError
from devtools.waits import wait_for


def nodes() -> list[Node]:
    """The cluster's nodes, on or off."""
    return [node for node in map(Node, range(1, MAX_NODES + 1)) if node.state.exists()]


def named(name: str) -> Node:
    known = {node.name: node for node in nodes()}
    if name not in known:
        raise DevError(f"the cluster has no node {name!r}, only {', '.join(known)}. Try ./dev up --nodes N.")
    return known[name]


def keeper(node: Node) -> Process | None:
    """The process outside the PID namespace whose death ends the node."""
    try:
        pid, started = map(int, node.pid_file.read_text().split())
    except (OSError, ValueError):
        return None
    found = processes.find(pid)
    return found if found and found.started == started else None


def is_on(node: Node) -> bool:
    return keeper(node) is not None and node.sealed_file.exists()


def power_on(node: Node) -> None:
    """Give the node its namespaces and cgroups. It then runs the programs that are configured for it."""
    power_off(node)
    for folder in (node.logs, node.components):
        folder.mkdir(parents=True, exist_ok=True)
    own = _choose_cgroups(node)
    cgroups.remove(own)  # in case the state folder was removed by hand
    _write_whole(node.cgroups_file, json.dumps([str(path) for path in own]))
    # containerd looks for its shim on PATH.
    path = f"{tools.unpacked('containerd').parent}:{os.environ['PATH']}"
    variables = {"PATH": path, "DEV_CLUSTER": CLUSTER_NAME, "HOME": "/run", "GOGC": tools.GOGC}
    log_file = node.logs / "node.log"
    with log_file.open("w") as log:
        started = subprocess.Popen(
            [sys.executable, "-m", "devtools.node", str(node.number)],
            cwd=CHECKOUT,
            env=variables | tools.etcd_variables(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    wait_for(f"the namespaces of {node.name}", lambda: is_on(node) or started.poll() is not None)
    if not is_on(node):
        raise DevError(f"can't make the namespaces of {node.name}:\n{log_file.read_text()[-2000:]}")


def power_off(node: Node) -> None:
    """Kill every process of the node, and remove its cgroups. Its state folder stays."""
    if outer := keeper(node):
        (_child(outer) or outer).signal(signal.SIGKILL)
        wait_for(f"the processes of {node.name} to end", lambda: keeper(node) is None)
    node.sealed_file.unlink(missing_ok=True)
    if node.cgroups_file.exists():
        cgroups.remove(cgroups_of(node))


def cgroups_of(node: Node) -> list[Path]:
    return [Path(path) for path in json.loads(node.cgroups_file.read_text())]


def on_network_of(node: Node) -> list[str]:
    """Put this before a command to run it in the node's network namespace."""
    return ["nsenter", f"--net=/proc/{first_process(node).pid}/ns/net"]


def path(node: Node, inside: str) -> Path:
    return Path(f"/proc/{first_process(node).pid}/root{inside}")


def first_process(node: Node) -> Process:
    first = _child(keeper(node))
    if first is None:
        raise DevError(f"{node.name} is powered off. ./dev up --nodes N starts it.")
    return first


def process(node: Node, program: str) -> Process | None:
    return _child(_child(keeper(node)), program)


def command_of(node: Node, program: str) -> list[str]:
    file = node.components / f"{program}.json"
    return list(json.loads(file.read_text())) if file.exists() else []


def configure(node: Node, command: list[str]) -> bool:
    """Have the node run this command in place of the program's last. Says whether that is a change."""
    program = Path(command[0]).name
    if command_of(node, program) == command:
        return False
    _write_whole(node.components / f"{program}.json", json.dumps(command))
    return True


def stop(node: Node, program: str) -> None:
    """Kill the program, and keep it from running until it is configured again."""
    (node.components / f"{program}.json").unlink(missing_ok=True)

    def ended() -> bool:
        if running := process(node, program):
            running.signal(signal.SIGKILL)
        return running is None

    wait_for(f"{program} to end on {node.name}", ended)


def _choose_cgroups(node: Node) -> list[Path]:
    if node == FIRST_NODE:
        return cgroups.choose(f"podshed-dev-{CLUSTER_NAME}", Path("/proc/self/cgroup").read_text())
    # Beside the first node's, because its kubelet would take stock of anything below them.
    return [first.with_name(f"{first.name}.{node.name}") for first in cgroups_of(FIRST_NODE)]


def _child(parent: Process | None, name: str = "") -> Process | None:
    children = (each for each in processes.everything() if parent and each.parent == parent.pid)
    # Not a prefix, or containerd-shim would pass for containerd.
    return next((child for child in children if not name or child.name == name[:15]), None)


def _write_whole(file: Path, text: str) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(file)
