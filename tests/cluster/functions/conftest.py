import tempfile
from pathlib import Path

import pytest

from tests.cluster.functions.rig import Broker


@pytest.fixture
def restricted(cluster):
    """A namespace that admits only pods that pass restricted Pod Security."""
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/enforce=restricted")
    return cluster


@pytest.fixture
def start_broker(cluster):
    def start(*flags, where=cluster, **options):
        # tmp_path can be too long for a socket.
        folder = Path(cluster.cleanup.enter_context(tempfile.TemporaryDirectory()))
        return Broker(where, folder, *flags, **options)

    return start
