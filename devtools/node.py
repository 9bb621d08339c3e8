"""The cluster's first process. It seals itself off, then keeps every program in components/ running.

When it ends, the kernel ends everything in its PID namespace, and the network and the mounts go too.
"""

import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from devtools import cgroups, processes
from devtools.layout import LOGS, NODE_IP, NODE_NAME, POD_NETWORK, SERVICE_NETWORK, STATE
from devtools.shell import run

COMPONENTS = STATE / "components"
PID_FILE = STATE / "node.pid"
CGROUPS_FILE = STATE / "cgroups.json"
SEALED_FILE = STATE / "sealed"
NAMESPACES = ["--net", "--pid", "--mount", "--cgroup", "--uts", "--ipc"]

# The kubelet would change these for the whole machine, so it is shown the values that it wants.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def enter_namespaces() -> None:
    # Noted by the process itself: whoever started it may be killed before they could.
    own = processes.find(os.getpid())
    assert own is not None
    PID_FILE.write_text(f"{own.pid} {own.started}")
    cgroups.create_and_join([Path(path) for path in json.loads(CGROUPS_FILE.read_text())])
    again = [sys.executable, "-m", "devtools.node"]
    os.execvp("unshare", ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", *again])


def seal() -> None:
    socket.sethostname(NODE_NAME)
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "cni0", "address", "02:00:0a:f4:00:01", "type", "bridge")
    run("ip", "address", "add", f"{NODE_IP}/{POD_NETWORK.split('/')[1]}", "dev", "cni0")
    run("ip", "link", "set", "cni0", "up")
    run("ip", "route", "add", SERVICE_NETWORK, "dev", "cni0")  # and no route out

    v2 = cgroups.is_v2()
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    cgroups.mount_own_view(v2)
    for folder in ("/run", "/var/lib", "/var/log"):
        run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    for setting, value in KERNEL_SETTINGS.items():
        stand_in = Path("/run") / setting.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        run("mount", "--bind", stand_in, f"/proc/sys/{setting}")
    run("mount", "--make-rshared", "/")
    SEALED_FILE.touch()


def supervise() -> None:
    running: dict[int, Path] = {}
    while True:
        for file in set(COMPONENTS.glob("*.json")) - set(running.values()):
            command = json.loads(file.read_text())
            log = str(LOGS / f"{file.stem}.log")
            output = [
                (os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ]
            running[os.posix_spawnp(command[0], command, os.environ, file_actions=output)] = file
        time.sleep(0.25)
        with suppress(ChildProcessError):  # orphans come to the first process too
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                running.pop(pid, None)


if __name__ == "__main__":
    if os.getpid() != 1:
        enter_namespaces()
    os.chdir(STATE)
    seal()
    supervise()
