"""Finds the cluster's processes from outside its PID namespace."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    pid: int
    name: str  # the kernel keeps 15 characters
    parent: int
    started: int  # with the pid, this tells a process from a later one of the same number

    def read(self, file: str) -> str:
        with suppress(OSError):
            return Path(f"/proc/{self.pid}/{file}").read_text()
        return ""

    def age_seconds(self) -> float:
        return float(Path("/proc/uptime").read_text().split()[0]) - self.started / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        return int(self.read("status").partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def is_alive(self) -> bool:
        now = find(self.pid)
        return now is not None and now.started == self.started

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)


def find(pid: int) -> Process | None:
    """The process, unless it has ended."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return None
    name, _, rest = stat.partition("(")[2].rpartition(")")
    fields = rest.split()
    if fields[0] in "ZX":
        return None
    return Process(pid, name, parent=int(fields[1]), started=int(fields[19]))


def everything() -> Iterator[Process]:
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit() and (process := find(int(entry.name))):
            yield process


def of_container(container_id: str) -> Process | None:
    """A container's main process."""
    inside = [process for process in everything() if container_id in process.read("cgroup")]
    return min(inside, key=lambda process: (process.started, process.pid), default=None)
