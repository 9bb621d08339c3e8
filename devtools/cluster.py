"""Starts, enters and removes the local cluster."""

import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from devtools import cgroups, components, credentials, node, processes, registry, tools
from devtools.layout import (
    AUDIT,
    CHECKOUT,
    CLUSTER_NAME,
    FUNCTIONS_NAMESPACE,
    KUBECONFIG,
    LOGS,
    NAMESPACE,
    NODE_NAME,
    RECORDER_IP,
    REGISTRY,
    STATE,
    VENV_BIN,
)
from devtools.processes import Process
from devtools.shell import DevError, run, say, wait_for

# Written last, so a start that was killed half-way leaves none.
READY_FILE = STATE / "ready.json"
_PR_SET_PDEATHSIG = 1


def _keeper() -> Process | None:
    """The process outside the PID namespace whose death ends the cluster."""
    try:
        pid, started = map(int, node.PID_FILE.read_text().split())
    except (OSError, ValueError):
        return None
    process = processes.find(pid)
    return process if process and process.started == started else None


def _child(parent: Process | None, name: str = "") -> Process | None:
    children = (process for process in processes.everything() if parent and process.parent == parent.pid)
    return next((child for child in children if child.name.startswith(name[:15])), None)


def is_running() -> bool:
    return READY_FILE.exists() and _keeper() is not None


def kubernetes_version() -> str:
    return str(json.loads(READY_FILE.read_text())["kubernetes"])


def ensure(kubernetes: str | None) -> None:
    """Start the cluster, unless it is running. This needs the machine's own network, for downloads."""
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
    if keeper := _keeper():
        first = _child(keeper)
        (first or keeper).signal(signal.SIGKILL)
        wait_for("the cluster's processes to end", lambda: _keeper() is None)
    if node.CGROUPS_FILE.exists():
        cgroups.remove([Path(path) for path in json.loads(node.CGROUPS_FILE.read_text())])
    if STATE.exists():
        shutil.rmtree(STATE)


def node_path(path: str) -> Path:
    """Where a file of the node, such as /var/log/pods, can be read from outside."""
    first = _child(_keeper())
    if first is None:
        raise DevError("the cluster isn't running")
    return Path(f"/proc/{first.pid}/root{path}")


def command_of(program: str) -> list[str]:
    file = node.COMPONENTS / f"{program}.json"
    return list(json.loads(file.read_text())) if file.exists() else []


def configure(command: list[str]) -> bool:
    """Have the node run this command in place of the program's last. Says whether that is a change."""
    program = Path(command[0]).name
    if command_of(program) == command:
        return False
    _write_whole(node.COMPONENTS / f"{program}.json", json.dumps(command))
    return True


def restart(program: str) -> None:
    """Kill one of the cluster's programs, and wait until it answers again."""
    old = wait_for(f"{program} to be running", lambda: _child(_child(_keeper()), program))
    old.signal(signal.SIGKILL)
    wait_for(f"{program} to end", lambda: not old.is_alive())
    _wait_for_api_server()
    wait_for(
        "the kubelet", lambda: run("kubectl", "get", "--raw", f"/api/v1/nodes/{NODE_NAME}/proxy/healthz")
    )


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
    keeper = _keeper()
    if keeper is None:
        raise DevError(f"the cluster's first process has ended. See {LOGS}/node.log.")
    with Path(f"/proc/{keeper.pid}/ns/net").open() as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            raise DevError(f"can't enter the cluster's network: {os.strerror(ctypes.get_errno())}")


def _write_whole(file: Path, text: str) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(file)


def _wait_for_api_server() -> None:
    wait_for("the API server", lambda: run("kubectl", "get", "--raw", "/readyz", "--request-timeout=10s"))


def _start_node() -> None:
    for folder in (LOGS, node.COMPONENTS):
        folder.mkdir(parents=True)
    own = cgroups.choose(f"podshed-dev-{CLUSTER_NAME}", Path("/proc/self/cgroup").read_text())
    cgroups.remove(own)  # in case the state folder was removed by hand
    _write_whole(node.CGROUPS_FILE, json.dumps([str(path) for path in own]))
    path = (
        f"{tools.unpacked('containerd').parent}:{os.environ['PATH']}"  # containerd looks there for its shim
    )
    with (LOGS / "node.log").open("w") as log:
        keeper = subprocess.Popen(
            [sys.executable, "-m", "devtools.node"],
            env={"PATH": path, "DEV_CLUSTER": CLUSTER_NAME, "HOME": "/run", "GOGC": tools.GOGC},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    wait_for("the node's namespaces", lambda: node.SEALED_FILE.exists() or keeper.poll() is not None)
    if not node.SEALED_FILE.exists():
        raise DevError(f"can't make the node's namespaces:\n{(LOGS / 'node.log').read_text()[-2000:]}")


def _start() -> None:
    # If ./dev is killed, its lock is freed, so this must not go on beside the next start.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    _start_node()
    _enter_network()
    credentials.create()
    for command in (
        components.etcd(),
        components.api_server(),
        components.registry(),
        components.containerd(),
    ):
        configure(command)
    pause = {"pause": tools.unpacked("catatonit")}
    wait_for("the registry", lambda: registry.push("pause", pause, {"Entrypoint": ["/pause", "-P"]}))
    registry.push("busybox", registry.busybox_files(), {"Cmd": ["sh"], "Env": ["PATH=/bin"]})
    _wait_for_api_server()
    for component in (
        components.controller_manager,
        components.scheduler,
        components.kubelet,
        components.proxy,
    ):
        configure(component())
    wait_for("the node", lambda: run("kubectl", "wait", "--for=condition=Ready", f"node/{NODE_NAME}"))
    wait_for("the controllers", lambda: run("kubectl", "get", "serviceaccount", "default"))


if __name__ == "__main__":
    try:
        _start()
    except DevError as error:
        sys.exit(f"dev: {error}")
