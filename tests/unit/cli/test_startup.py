import subprocess
import sys

from tests.unit.render.apps import config_map, pipeline, write

SLOW = {"aiohttp", "cryptography", "msgspec", "pydantic", "rich", "structlog"}


def output_and_imports(*arguments):
    command = [sys.executable, "-X", "importtime", "-c", "from podshed.cli.main import main; main()"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    modules = (line.rpartition("|")[2].strip() for line in done.stderr.splitlines())
    return done.stdout, {module.partition(".")[0] for module in modules}


def test_help_lists_the_commands_without_importing_what_they_run_on():
    output, imported = output_and_imports("--help")
    assert "render" in output
    assert imported & {"typer", *SLOW} == {"typer"}


def test_reading_a_commands_arguments_imports_no_slow_library(tmp_path):
    _, imported = output_and_imports("fn", "shim", tmp_path)
    assert (tmp_path / "docker").exists()
    assert imported & {"typer", *SLOW} == {"typer"}


def test_only_a_command_that_expects_calls_loads_its_broker_before_the_first(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("PODSHED_BROKER", raising=False)
    write(tmp_path, {"podshed.yaml": pipeline({"resources": ["a.yaml"]}), "a.yaml": config_map("a")})
    assert "aiohttp" not in output_and_imports("render", tmp_path)[1]
    assert "aiohttp" in output_and_imports("fn", "run", "--", "true")[1]
