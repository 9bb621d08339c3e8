"""What tests, benchmarks and the demo drive the local cluster with."""

from devtools.layout import NODE_IP, NODE_NAME, REGISTRY
from devtools.registry import busybox_files
from devtools.registry import push as push_image
from tests.cluster.harness import build
from tests.cluster.harness.build import BUSYBOX
from tests.cluster.harness.commands import Session, run
from tests.cluster.harness.installation import Installation, Release
from tests.cluster.harness.namespace import Cluster, annotations, is_ready, labels, name_of, sessions
from tests.cluster.harness.node import audit_log, evictions, node_path
from tests.cluster.harness.waiting import holds_for, wait_until

__all__ = [
    "BUSYBOX",
    "NODE_IP",
    "NODE_NAME",
    "REGISTRY",
    "Cluster",
    "Installation",
    "Release",
    "Session",
    "annotations",
    "audit_log",
    "build",
    "busybox_files",
    "evictions",
    "holds_for",
    "is_ready",
    "labels",
    "name_of",
    "node_path",
    "push_image",
    "run",
    "sessions",
    "wait_until",
]
