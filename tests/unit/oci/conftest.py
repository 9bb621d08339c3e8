import pytest


@pytest.fixture(autouse=True)
def _no_logins_of_the_developer(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
