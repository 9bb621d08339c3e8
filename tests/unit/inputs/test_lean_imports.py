"""Each in a new interpreter, as the tests' own has long imported everything."""

import subprocess
import sys

import pytest

from tests.unit.inputs.authorities import issue

PRELUDE = """
import ssl, sys, threading
from podshed.inputs import lean_imports, tls
def trusted(context): return context.cert_store_stats()["x509"]
"""


@pytest.fixture
def python(tmp_path, monkeypatch):
    (tmp_path / "system.pem").write_bytes(issue().ca)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))

    def run(script):
        command = [sys.executable, "-c", PRELUDE + script]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    return run


def test_aiohttps_default_context_verifies_and_trusts_nobody_while_later_ones_trust_the_system(python):
    script = """
lean_imports.import_aiohttp()
from aiohttp.connector import _SSL_CONTEXT_VERIFIED as default
print(default.verify_mode.name, trusted(default), trusted(tls.system_context()))
"""
    assert python(script) == ["CERT_REQUIRED", "0", "1"]


def test_a_context_that_another_thread_makes_meanwhile_trusts_the_system(python):
    script = """
def meanwhile(event, arguments):
    if event == "import" and arguments[0] == "aiohttp.connector":
        other = threading.Thread(target=lambda: print(trusted(tls.client_context(None))))
        other.start(), other.join()
sys.addaudithook(meanwhile)
lean_imports.import_aiohttp()
"""
    assert python(script) == ["1"]


def test_a_service_logs_a_traceback_without_rich_which_can_still_be_imported(python):
    script = """
lean_imports.import_for_a_service()
import podshed.evicter.main, podshed.recorder.main, structlog
from podshed.service.logs import log_as_json
sys.stderr = sys.stdout
log_as_json()
structlog.get_logger().warning("oops", exc_info=KeyError("lost"))
print("pygments" in sys.modules, __import__("rich").__name__)
"""
    *line, has_pygments, name = python(script)
    assert ("KeyError" in "".join(line), has_pygments, name) == (True, "False", "rich")


@pytest.mark.parametrize("command", ["status", "history", "doctor", "evicter", "fn run -- true"])
def test_a_command_starts_without_loading_the_systems_authorities(command, python, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    for name in ("KUBERNETES_SERVICE_HOST", "PODSHED_BROKER"):
        monkeypatch.delenv(name, raising=False)
    script = f"""
from podshed.cli.main import main
sys.argv = ["podshed", *{command.split()}]
try: main()
except SystemExit: pass
print(trusted(sys.modules["aiohttp.connector"]._SSL_CONTEXT_VERIFIED))
"""
    assert python(script)[-1] == "0"
