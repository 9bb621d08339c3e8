"""Signs that the cluster is getting somewhere, for wait_for's `progress`."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from devtools import api
from devtools.waits import Progress

# As in: I0102 15:04:05.123456 17 server.go:529] "Kubelet version"
_KLOG = re.compile(r'(?m)^I\d{4} \S+ +\d+ \S+\] "?([A-Za-z][A-Za-z ,-]+)')


def in_logs(*logs: Path) -> Progress:
    """How each line starts, which leaves out times, ids and whatever else differs when a step is repeated."""

    def lines() -> Iterator[str]:
        for log in logs:
            with suppress(FileNotFoundError):
                messages = _KLOG.findall(log.read_text(errors="replace"))
                yield from (f"{log.stem}: {message.strip()}" for message in messages)

    return lines


def in_reads(pid: int) -> Progress:
    """How much a process has read so far."""

    def megabytes() -> Iterator[str]:
        with suppress(OSError):
            counters = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
            yield f"read {int(counters['rchar']) // 10**6} MB"

    return megabytes


def in_size(*folders: Path) -> Progress:
    """How much the folders hold, in steps so large that a log or a restart takes none."""

    def megabytes() -> Iterator[str]:
        # du fails over a file that has just gone, and its total is good all the same.
        sizes = subprocess.run(["du", "-smxc", *folders], capture_output=True, text=True).stdout
        yield f"{int(sizes.split()[-2]) // 5 * 5} MB unpacked"

    return megabytes


def in_events(namespace: str) -> Progress:
    """Such as a pod's Scheduled, Pulled and Started. A warning is no progress."""

    def events() -> Iterator[str]:
        path = f"/api/v1/namespaces/{namespace}/events?fieldSelector=type=Normal"
        items = (api.request("GET", path) or {})["items"]
        for event in sorted(items, key=lambda event: int(event["metadata"]["resourceVersion"])):
            about = event["involvedObject"]
            yield f"{event['reason']} {about['kind'].lower()}/{about['name']}"

    return events
