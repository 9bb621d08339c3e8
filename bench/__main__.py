"""Runs the benchmarks one after another, alone on the cluster, and prints a Markdown table."""

import argparse
import importlib
import json
import os
import platform
import sys
import time
import traceback
from pathlib import Path

from bench.report import HEADING, Row
from devtools import locks
from devtools.shell import run, say

# The one that leaves 10,000 pods to be removed comes last.
NAMES = [
    "startup",
    "plugin",
    "execs",
    "witness",
    "audit",
    "failover",
    "keystone",
    "functions",
    "render",
    "actions",
    "soak",
    "history",
    "scale",
]


def machine() -> str:
    models = (
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")
    )
    model = next(models, ": " + platform.machine()).partition(": ")[2]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kubernetes = json.loads(run("kubectl", "get", "--raw", "/version"))["gitVersion"]
    software = f"Kubernetes {kubernetes}, Python {platform.python_version()}"
    return f"{os.cpu_count()} cores ({model}), {memory:.0f} GiB, {software}, load {os.getloadavg()[0]:.1f}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="0.1 for a quick try")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}. There are: {', '.join(NAMES)}")

    rows: list[Row] = []
    broken = False
    with locks.installation().hold(exclusive=True):
        heading = f"{machine()}, scale {options.scale:g}.\n\n{HEADING}"
        for name in options.names or NAMES:
            started = time.monotonic()
            try:
                for row in importlib.import_module(f"bench.{name}").measure(options.scale):
                    say(str(row))
                    rows.append(row)
            except Exception:  # the other figures are still worth having
                traceback.print_exc()
                rows.append(Row(name, "the benchmark failed", met=False))
                broken = True
            say(f"{name} took {time.monotonic() - started:.0f} s")
    print(heading, *rows, sep="\n")
    return int(broken)


if __name__ == "__main__":
    sys.exit(main())
