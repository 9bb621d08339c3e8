"""Gives the cluster cgroups of its own: a kubelet ends any pod that it finds in them and doesn't know."""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

from devtools.shell import DevError, run
from devtools.waits import wait_for

ROOT = Path("/sys/fs/cgroup")
V1_CONTROLLERS = {"cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "name=systemd"}
V2_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}
_CLONE_NEWCGROUP = 0x02000000


def is_v2(root: Path = ROOT) -> bool:
    return (root / "cgroup.controllers").exists()


def v1_hierarchies(membership: str) -> dict[str, str]:
    """From /proc/self/cgroup: each hierarchy that a kubelet needs, like "cpu,cpuacct", and our place."""
    lines = (line.split(":", 2) for line in membership.splitlines())
    return {names: place for _, names, place in lines if V1_CONTROLLERS & set(names.split(","))}


def choose(name: str, membership: str, root: Path = ROOT) -> list[Path]:
    """The cgroups to create, as near the caller's as can be, so that the caller's limits still hold."""
    if not is_v2(root):
        return [
            root / names.removeprefix("name=") / place.lstrip("/") / name
            for names, place in v1_hierarchies(membership).items()
        ]
    # In v2 a cgroup that holds processes can't pass controllers down, so look further up.
    own = Path(membership.split("0::", 1)[1].splitlines()[0].lstrip("/"))
    for place in [own, *own.parents]:
        if set((root / place / "cgroup.subtree_control").read_text().split()) >= V2_CONTROLLERS:
            return [root / place / name]
    wanted = " ".join(f"+{controller}" for controller in sorted(V2_CONTROLLERS))
    raise DevError(
        "no cgroup passes down the controllers that a kubelet needs. To allow them:\n"
        f"  echo '{wanted}' | sudo tee {root}/cgroup.subtree_control"
    )


def create_and_join(cgroups: list[Path]) -> None:
    """Also gives this process a cgroup namespace that has them as its root."""
    # The whole cluster competes as one against each busy test process, so it gets a larger share.
    weights = {"cpu.shares": "6144", "cpu.weight": "600"}
    for cgroup in cgroups:
        cgroup.mkdir()
        for file in () if is_v2() else ("cpuset.cpus", "cpuset.mems"):
            if (cgroup / file).exists():
                (cgroup / file).write_text((cgroup.parent / file).read_text())
        for file, weight in weights.items():
            if (cgroup / file).exists():
                (cgroup / file).write_text(weight)
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP):
        raise DevError(f"can't make a cgroup namespace: {os.strerror(ctypes.get_errno())}")
    if is_v2():
        # A cgroup that holds a process can't pass controllers down. This process stays outside the node's
        # PID namespace, where nothing could move it later.
        leaf = cgroups[0] / "init"
        leaf.mkdir()
        (leaf / "cgroup.procs").write_text(str(os.getpid()))


def mount_own_view(v2: bool) -> None:
    """Inside the cgroup namespace, on a fresh /sys: show the cluster's cgroups as the root."""
    if v2:
        run("mount", "-t", "cgroup2", "cgroup2", ROOT)
        available = (ROOT / "cgroup.controllers").read_text().split()
        (ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))
        return
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", ROOT)
    for names in v1_hierarchies(Path("/proc/self/cgroup").read_text()):
        folder = ROOT / names.removeprefix("name=")
        folder.mkdir()
        run("mount", "-t", "cgroup", "-o", f"none,{names}" if "=" in names else names, "cgroup", folder)
        for alias in names.split(",") if "," in names else ():
            (ROOT / alias).symlink_to(names)


def remove(cgroups: list[Path]) -> None:
    def gone() -> bool:
        for cgroup in cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                with suppress(OSError):  # busy until its last process has ended
                    Path(folder).rmdir()
        return not any(cgroup.exists() for cgroup in cgroups)

    wait_for("the cluster's cgroups to empty", gone, patience=60)
