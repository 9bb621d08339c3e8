import pytest


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Helm's settings and podshed's caches start empty, and none is the developer's."""
    for name in ("HELM_CONFIG_HOME", "HELM_CACHE_HOME", "XDG_CACHE_HOME", "DOCKER_CONFIG", "TMPDIR"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
