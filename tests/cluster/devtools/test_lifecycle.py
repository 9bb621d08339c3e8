"""Starts and removes a second cluster, beside the one that the other tests use."""

import json
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from devtools import cluster, node, processes
from devtools.layout import CACHE, CHECKOUT
from tests.cluster.harness import BUSYBOX, run, wait_until
from tests.cluster.harness.commands import environment

DEV = CHECKOUT / "dev"


class Spare:
    def __init__(self):
        self.name = f"spare-{secrets.token_hex(3)}"
        self.state = CACHE / "clusters" / self.name
        # This network has no route out, so use the version that is already downloaded.
        self.variables = {"DEV_CLUSTER": self.name, "DEV_KUBERNETES": cluster.kubernetes_version()}

    def dev(self, *arguments, **options):
        return run(DEV, *arguments, env=self.variables, timeout=300, **options)

    def processes(self):
        return [process for process in processes.everything() if self.name in process.read("cgroup")]


@pytest.fixture
def spare():
    spare = Spare()
    yield spare
    spare.dev("down")


def kernel_settings():
    return {name: Path("/proc/sys", name).read_text() for name in node.KERNEL_SETTINGS}


def test_up_recovers_from_a_killed_start_and_down_leaves_nothing_behind(spare):
    settings = kernel_settings()
    with subprocess.Popen([DEV, "up", "--cluster-only"], env=environment(spare.variables)) as starting:
        wait_until(lambda: any(process.name == "etcd" for process in spare.processes()), interval=0.05)
        starting.send_signal(signal.SIGKILL)
    half_started = spare.processes()
    assert "Start it with ./dev up" in spare.dev("run", "true", check=False).stderr

    spare.dev("up", "--cluster-only", "--nodes=2")
    assert not [process for process in half_started if process.is_alive()]
    on_worker = '--overrides={"spec": {"nodeName": "node2"}}'
    spare.dev("run", "kubectl", "run", "idle", f"--image={BUSYBOX}", on_worker, "--", "sleep", "1000")
    wait_until(lambda: any(process.name == "sleep" for process in spare.processes()))
    assert "Run ./dev down first" in spare.dev("up", "--kubernetes=1.1", check=False).stderr
    files = [spare.state / "cgroups.json", spare.state / "workers/node2/cgroups.json"]
    cgroups = [Path(path) for file in files for path in json.loads(file.read_text())]
    assert all(cgroup.exists() for cgroup in cgroups)

    spare.dev("down")
    assert spare.processes() == []
    assert spare.name not in Path("/proc/self/mountinfo").read_text()
    assert [path for path in [*cgroups, spare.state] if path.exists()] == []
    assert kernel_settings() == settings


def test_a_bad_version_node_count_or_cluster_name_is_refused_by_name(spare):
    assert "'latest' isn't a Kubernetes version" in spare.dev("up", "--kubernetes=latest", check=False).stderr
    assert "--nodes: invalid choice" in spare.dev("up", "--nodes=0", check=False).stderr
    assert "DEV_CLUSTER" in run(DEV, "down", env={"DEV_CLUSTER": f"{spare.name}/x"}, check=False).stderr
