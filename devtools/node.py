"""A node's first process. It seals itself off, then keeps every program in components/ running.

When it ends, the kernel ends everything in its PID namespace, and the network and the mounts go too.
"""

import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from devtools import cgroups, network, processes
from devtools.layout import Node
from devtools.shell import run

NAMESPACES = ["--net", "--pid", "--mount", "--uts", "--ipc"]

# The kubelet would change these for the whole machine, so it is shown the values that it wants.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def enter_namespaces(node: Node) -> None:
    # Noted by the process itself: whoever started it may be killed before they could.
    own = processes.find(os.getpid())
    assert own is not None
    node.pid_file.write_text(f"{own.pid} {own.started}")
    cgroups.create_and_join([Path(path) for path in json.loads(node.cgroups_file.read_text())])
    os.execvp("unshare", ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", *sys.orig_argv])


def seal(node: Node) -> None:
    socket.sethostname(node.name)
    network.create_pod_bridge(node)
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
    node.sealed_file.touch()


def supervise(node: Node) -> None:
    running: dict[int, Path] = {}
    while True:
        for file in set(node.components.glob("*.json")) - set(running.values()):
            try:
                command = json.loads(file.read_text())
            except FileNotFoundError:  # stopped just now
                continue
            log = str(node.logs / f"{file.stem}.log")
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
    this = Node(int(sys.argv[1]))
    if os.getpid() != 1:
        enter_namespaces(this)
    os.chdir(this.state)
    seal(this)
    supervise(this)
