"""Gets a remote chart's archive."""

from __future__ import annotations

from pathlib import Path

from podshed.render.context import Context


def fetch_chart(context: Context, *, repo: str, name: str, version: str) -> Path:
    """An archive in the scratch folder. With no `repo`, `name` is the chart's own address."""
    context.policy.check_remote(f"the chart {name}")
    stage = context.new_stage()
    if repo.startswith("oci://"):
        repo, name = "", f"{repo.rstrip('/')}/{name}"
    flags = [f"--destination={stage.folder}", f"--repo={repo}", f"--version={version}"]
    command = [context.programs.find("helm"), "pull", *flags, "--", name]
    context.stdout_of("helm", context.programs.run_tool(command), stage)
    return next(stage.folder.iterdir())
