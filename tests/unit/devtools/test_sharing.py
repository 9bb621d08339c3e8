import subprocess
import sys

import pytest

from devtools.layout import CHECKOUT

CONFTEST = """
import os
import pytest

def note(word):
    with open(os.environ["RAN"], "a") as file:
        print(word, file=file)

@pytest.fixture(scope="module", autouse=True)
def around_the_file():
    yield
    note("teardown")

@pytest.fixture(autouse=True)
def noting(request):
    note(request.node.name)
"""
FILES = {
    "pytest.ini": f"[pytest]\nmarkers = lengthy\npythonpath = '{CHECKOUT}'\n",
    "conftest.py": CONFTEST,
    "first/test_a.py": "def test_a1(): pass\ndef test_a2(): pass\n",
    "second/test_b.py": "def test_b(): pass\n",
    "third/test_c.py": "import pytest\n@pytest.mark.lengthy\ndef test_c(): pass\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs pytest on FILES and any more, and returns its exit code and what ran."""
    monkeypatch.setenv("RAN", str(tmp_path / "ran"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "taken").mkdir()

    def run(*arguments, more=None):
        for name, text in {**FILES, "ran": "", **(more or {})}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        command = [sys.executable, "-m", "pytest", "-p", "devtools.sharing", "--share=taken", *arguments]
        return subprocess.run(command, cwd=tmp_path).returncode, (tmp_path / "ran").read_text().split()

    return run


def test_a_lone_run_takes_every_file_and_the_lengthy_one_first(run):
    assert run() == (0, ["test_c", "teardown", "test_a1", "test_a2", "teardown", "test_b", "teardown"])


def test_a_later_run_takes_only_what_is_left_and_passes_if_that_is_nothing(run):
    assert run("first") == (0, ["test_a1", "test_a2", "teardown"])
    assert run() == (0, ["test_c", "teardown", "test_b", "teardown"])
    assert run() == (0, [])


def test_a_failing_test_fails_the_run_and_stops_no_other_file(run):
    code, ran = run(more={"first/test_a.py": "def test_a1(): assert False\n"})
    assert (code, ran[-2]) == (pytest.ExitCode.TESTS_FAILED, "test_b")


def test_a_file_that_cannot_be_collected_fails_the_run(run):
    assert run(more={"first/test_a.py": "import missing\n"}) == (pytest.ExitCode.INTERRUPTED, [])
