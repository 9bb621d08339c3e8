"""Where things are: files on this machine, and addresses on the cluster's own network."""

import os
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CHART_SOURCE = CHECKOUT / "charts" / "podshed"
VENV_BIN = CHECKOUT / ".venv" / "bin"

# Outside the checkout, so that every clone shares the downloads and finds the running cluster.
CACHE = Path("/var/cache/podshed-dev")
CLUSTER_NAME = os.environ.get("DEV_CLUSTER") or "default"
TWIN_NAME = f"{CLUSTER_NAME[:35]}-twin"  # ./dev test starts it beside the first
STATE = CACHE / "clusters" / CLUSTER_NAME
LOGS = STATE / "logs"
PKI = STATE / "pki"
KUBECONFIG = STATE / "admin.conf"
AUDIT = STATE / "audit"
AUDIT_LOG = LOGS / "audit.log"

MAX_NODES = 8


@dataclass(frozen=True, order=True)
class Node:
    """The first node also runs the control plane and the registry. The others are workers."""

    number: int

    @property
    def name(self) -> str:
        return f"node{self.number}"

    @property
    def address(self) -> str:
        """Also its pods' gateway."""
        return f"10.244.{4 * (self.number - 1)}.1"

    @property
    def pod_network(self) -> str:
        return f"10.244.{4 * (self.number - 1)}.0/22"

    @property
    def state(self) -> Path:
        return STATE if self.number == 1 else STATE / "workers" / self.name

    @property
    def logs(self) -> Path:
        return LOGS if self.number == 1 else LOGS / self.name

    @property
    def components(self) -> Path:
        """Holds a command for each program that the node keeps running."""
        return self.state / "components"

    @property
    def pid_file(self) -> Path:
        return self.state / "node.pid"

    @property
    def cgroups_file(self) -> Path:
        return self.state / "cgroups.json"

    @property
    def sealed_file(self) -> Path:
        return self.state / "sealed"


FIRST_NODE = Node(1)
NODE_NAME = FIRST_NODE.name
NODE_IP = FIRST_NODE.address
SERVICE_NETWORK = "10.96.0.0/16"
API_SERVICE_IP = "10.96.0.1"
RECORDER_IP = "10.96.0.20"
API_SERVER = "https://127.0.0.1:6443"
REGISTRY = f"{NODE_IP}:5000"

RELEASE = "podshed"
NAMESPACE = "podshed"
ARGOCD_NAMESPACE = "argocd"
FUNCTIONS_NAMESPACE = "podshed-functions"
