"""A cluster of several nodes, and the ways to lose one."""

from contextlib import contextmanager

from devtools import api, cluster, hosts, network, workers
from devtools.layout import NODE_NAME
from tests.cluster.harness import build
from tests.cluster.harness.commands import run
from tests.cluster.harness.installation import changing
from tests.cluster.harness.waiting import wait_until


@contextmanager
def several_nodes(count=3):
    with changing():
        try:
            workers.resize(count)
            yield Nodes()
        finally:
            workers.resize(1)
            run("kubectl", "uncordon", NODE_NAME)


class Nodes:
    """A sequence of Node. The first runs the control plane."""

    def __getitem__(self, index):
        return [Node(node) for node in hosts.nodes()][index]

    def __len__(self):
        return len(hosts.nodes())

    @property
    def names(self):
        return [node.name for node in self]

    def of(self, pod):
        return Node(hosts.named(pod["spec"]["nodeName"]))

    def resize(self, count):
        workers.resize(count)

    def restore(self):
        """Bring every node back, uncordoned, and wait until it is ready."""
        workers.resize(len(self))
        for node in self:
            run("kubectl", "uncordon", node.name)


class Node:
    def __init__(self, host):
        self._host = host
        self.name = host.name
        self.address = host.address
        self.pod_network = host.pod_network
        # A modifier for build. The scheduler honours it, and so a cordon too.
        self.pinned = build.spec(nodeSelector={"kubernetes.io/hostname": host.name})

    def __repr__(self):
        return self.name

    def is_ready(self):
        return cluster.is_ready(api.request("GET", f"/api/v1/nodes/{self.name}"))

    def wait_not_ready(self):
        wait_until(lambda: not self.is_ready(), f"{self.name} to be NotReady")

    @contextmanager
    def cut_off(self):
        """Drop its packets for the length of the block, while its processes run on. Then wait for it."""
        workers.unplug(self._host)
        try:
            yield
        finally:
            if hosts.is_on(self._host):
                network.plug_in(self._host)
        if hosts.command_of(self._host, "kubelet") and hosts.is_on(self._host):
            cluster.wait_until_ready(self._host)

    def power_off(self):
        workers.power_off(self._host)

    def power_on(self):
        """Returns once it is ready, with its kubelet running."""
        workers.start(self._host)
        cluster.wait_until_ready(self._host)

    def stop_kubelet(self):
        """Its pods run on, and its port refuses connections."""
        hosts.stop(self._host, "kubelet")

    def start_kubelet(self):
        self.power_on()
