import subprocess
import sys

SLOW = {"aiohttp", "cryptography", "msgspec", "pydantic", "rich", "structlog"}


def output_and_imports(*arguments):
    command = [sys.executable, "-X", "importtime", "-c", "from podshed.cli.main import main; main()"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_lists_the_commands_without_importing_what_they_run_on():
    output, imported = output_and_imports("--help")
    assert "render" in output
    assert imported & {"typer", *SLOW} == {"typer"}


def test_reading_a_commands_arguments_imports_no_slow_library(tmp_path):
    _, imported = output_and_imports("fn", "shim", tmp_path)
    assert (tmp_path / "docker").exists()
    assert imported & {"typer", *SLOW} == {"typer"}
