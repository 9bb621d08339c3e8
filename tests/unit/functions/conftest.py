import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _no_settings_or_cluster_of_the_developer(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("PODSHED_", "KUBERNETES_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))


@pytest.fixture
def short_path():
    """tmp_path can be too long for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
