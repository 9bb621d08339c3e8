import subprocess
import sys


def test_help_lists_the_commands_without_importing_what_they_run_on():
    command = [sys.executable, "-X", "importtime", "-c", "from podshed.cli.main import main; main()"]
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "render" in done.stdout
    slow = {"aiohttp", "cryptography", "msgspec", "pydantic", "rich", "structlog"}
    assert imported & {"typer", *slow} == {"typer"}
