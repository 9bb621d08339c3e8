"""Starts, enters and removes the local cluster."""

import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from devtools import api, components, credentials, hosts, milestones, registry, tools
from devtools.layout import (
    API_SERVICE_IP,
    AUDIT,
    CHECKOUT,
    FIRST_NODE,
    FUNCTIONS_NAMESPACE,
    KUBECONFIG,
    LOGS,
    NAMESPACE,
    RECORDER_IP,
    REGISTRY,
    STATE,
    VENV_BIN,
    Node,
)
from devtools.shell import DevError, run, say
from devtools.waits import wait_for

# Written last, so a start that was killed half-way leaves none.
READY_FILE = STATE / "ready.json"
_PR_SET_PDEATHSIG = 1
_LOST_TAINTS = {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}


def is_running() -> bool:
    return READY_FILE.exists() and hosts.is_on(FIRST_NODE)


def kubernetes_version() -> str:
    return str(json.loads(READY_FILE.read_text())["kubernetes"])


def ensure(kubernetes: str | None, before_start: Callable[[str], None] | None = None) -> None:
    """Start the cluster, unless it is running. This needs the machine's own network, for downloads.

    before_start gets the PATH of the installed tools.
    """
    if is_running():
        running = kubernetes_version()
        if kubernetes not in (None, running):
            raise DevError(f"the cluster runs Kubernetes {running}, not {kubernetes}. Run ./dev down first.")
        return
    kubernetes = kubernetes or tools.DEFAULT_KUBERNETES
    if not re.fullmatch(r"1\.\d+(\.\d+)?", kubernetes):
        raise DevError(f"{kubernetes!r} isn't a Kubernetes version such as {tools.DEFAULT_KUBERNETES}")
    folders = [str(folder) for folder in tools.install(kubernetes)]
    remove()
    if before_start:
        before_start(_variables(folders)["PATH"])
    say(f"starting Kubernetes {kubernetes}")
    # In a process of its own, because it enters the cluster's network and the caller may still download.
    starting = subprocess.run(
        [sys.executable, "-m", "devtools.cluster"], cwd=CHECKOUT, env={**os.environ, **_variables(folders)}
    )
    if starting.returncode:
        raise DevError(f"the cluster did not start. Its logs are in {LOGS}.")
    READY_FILE.write_text(json.dumps({"kubernetes": kubernetes, "path": folders}))


def enter() -> None:
    """Move this process to the cluster's network, and set the variables that ./dev run promises."""
    if not is_running():
        raise DevError("the cluster isn't running. Start it with ./dev up.")
    _enter_network()
    os.environ.update(_variables(json.loads(READY_FILE.read_text())["path"]))


def remove() -> None:
    """Remove whatever is there, also after a crash or a start that was killed."""
    for node in reversed(hosts.nodes()):
        hosts.power_off(node)
    if STATE.exists():
        shutil.rmtree(STATE)


def restart(program: str, node: Node = FIRST_NODE) -> None:
    """Kill one of a node's programs, and wait until it answers again."""
    old = wait_for(f"{program} to be running on {node.name}", lambda: hosts.process(node, program))
    old.signal(signal.SIGKILL)
    wait_for(f"{program} to end", lambda: not old.is_alive())
    _wait_for_api_server()
    wait_for_kubelet(node)


def restart_control_plane() -> None:
    """Were only the API server restarted, stale watches could freeze a Service's endpoints for a while."""
    for program in ("kube-apiserver", "kube-controller-manager", "kube-proxy"):
        restart(program)


def wait_for_kubelet(node: Node) -> None:
    health = f"/api/v1/nodes/{node.name}/proxy/healthz"
    wait_for(
        f"the kubelet of {node.name}",
        lambda: run("kubectl", "get", "--raw", health, "--request-timeout=10s"),
        progress=milestones.in_logs(node.logs / "kubelet.log"),
    )


def wait_until_ready(node: Node) -> None:
    """Wait until pods can be scheduled to the node, and reach Services from it."""

    def ready() -> bool:
        found = api.request("GET", f"/api/v1/nodes/{node.name}") or {}
        taints = {taint["key"] for taint in found["spec"].get("taints", [])}
        return is_ready(found) and not taints & _LOST_TAINTS

    logs = milestones.in_logs(node.logs / "kubelet.log", LOGS / "kube-controller-manager.log")
    wait_for(f"{node.name} to be ready", ready, progress=logs)
    wait_for_kubelet(node)
    wait_for(
        f"kube-proxy on {node.name}",
        lambda: API_SERVICE_IP in run(*hosts.on_network_of(node), "iptables-save", "--table=nat"),
        progress=milestones.in_logs(node.logs / "kube-proxy.log"),
    )


def is_ready(node: api.Object) -> bool:
    conditions = node["status"].get("conditions", [])
    return any((condition["type"], condition["status"]) == ("Ready", "True") for condition in conditions)


def _variables(folders: list[str]) -> dict[str, str]:
    return {
        "PATH": ":".join(
            [str(VENV_BIN), *folders, os.environ.get("PATH", ""), tools.SYSTEM_PATH, tools.UNPACKED_PATH]
        ),
        "KUBECONFIG": str(KUBECONFIG),
        "KUBECACHEDIR": str(STATE / "kubectl-cache"),
        "NO_PROXY": "*",
        "no_proxy": "*",
        "DEV_REGISTRY": REGISTRY,
        "PODSHED_HELPER_IMAGE": f"{REGISTRY}/busybox:latest",
        "PODSHED_INSECURE_REGISTRY": REGISTRY,
        "PODSHED_FUNCTION_NAMESPACE": FUNCTIONS_NAMESPACE,
        "PODSHED_AUDIT_URL": f"https://{RECORDER_IP}/audit",
        "PODSHED_AUDIT_SERVER_NAME": f"podshed-recorder.{NAMESPACE}.svc",
        "PODSHED_AUDIT_CA_FILE": str(AUDIT / "ca.crt"),
        "PODSHED_AUDIT_TOKEN_FILE": str(AUDIT / "token"),
    }


def _enter_network() -> None:
    keeper = hosts.keeper(FIRST_NODE)
    if keeper is None:
        raise DevError(f"the cluster's first process has ended. See {LOGS}/node.log.")
    with Path(f"/proc/{keeper.pid}/ns/net").open() as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            raise DevError(f"can't enter the cluster's network: {os.strerror(ctypes.get_errno())}")


def _wait_for_api_server() -> None:
    wait_for(
        "the API server",
        lambda: run("kubectl", "get", "--raw", "/readyz", "--request-timeout=10s"),
        progress=milestones.in_logs(LOGS / "kube-apiserver.log"),
    )


def _start() -> None:
    # If ./dev is killed, its lock is freed, so this must not go on beside the next start.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    hosts.power_on(FIRST_NODE)
    _enter_network()
    credentials.create()
    for command in (
        components.etcd(),
        components.api_server(),
        components.registry(),
        components.containerd(FIRST_NODE),
    ):
        hosts.configure(FIRST_NODE, command)
    pause = {"pause": tools.unpacked("catatonit")}
    wait_for("the registry", lambda: registry.push("pause", pause, {"Entrypoint": ["/pause", "-P"]}))
    registry.push("busybox", registry.busybox_files(), {"Cmd": ["sh"], "Env": ["PATH=/bin"]})
    _wait_for_api_server()
    for command in (
        components.controller_manager(nodes=1),
        components.scheduler(),
        components.kubelet(FIRST_NODE),
        components.proxy(FIRST_NODE),
    ):
        hosts.configure(FIRST_NODE, command)
    wait_until_ready(FIRST_NODE)
    wait_for(
        "the controllers",
        lambda: run("kubectl", "get", "serviceaccount", "default"),
        progress=milestones.in_logs(LOGS / "kube-controller-manager.log"),
    )


if __name__ == "__main__":
    try:
        _start()
    except DevError as error:
        sys.exit(f"dev: {error}")
