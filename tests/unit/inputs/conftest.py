import os

import pytest

from podshed.inputs.tls import system_context


@pytest.fixture(autouse=True)
def without_the_machines_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    system_context.cache_clear()
    yield
    system_context.cache_clear()


@pytest.fixture
def trust(monkeypatch, tmp_path):
    """Makes a CA the system's, and returns its file."""

    def write(ca):
        (tmp_path / "ca.crt").write_bytes(ca)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
        return tmp_path / "ca.crt"

    return write
