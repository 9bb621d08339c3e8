"""Where things are: files on this machine, and addresses on the cluster's own network."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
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

NODE_NAME = "node1"
NODE_IP = "10.244.0.1"
POD_NETWORK = "10.244.0.0/22"
SERVICE_NETWORK = "10.96.0.0/16"
API_SERVICE_IP = "10.96.0.1"
RECORDER_IP = "10.96.0.20"
API_SERVER = "https://127.0.0.1:6443"
REGISTRY = f"{NODE_IP}:5000"

RELEASE = "podshed"
NAMESPACE = "podshed"
ARGOCD_NAMESPACE = "argocd"
FUNCTIONS_NAMESPACE = "podshed-functions"
