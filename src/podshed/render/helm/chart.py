"""Makes a chart ready for `helm template`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from podshed.render import landlock
from podshed.render.context import Context
from podshed.render.steps.helm_dependencies import missing_dependencies, supply_dependencies


def prepare(context: Context, path: Path) -> Callable[[], Path]:
    """Checks a chart of the repository. The callable fetches what it lacks, and returns a whole copy."""
    stage = context.new_stage()
    chart = missing_dependencies(path, stage, context)

    def run_helm(*arguments: str) -> bytes:
        command = [context.programs.find("helm"), *arguments]
        return context.stdout_of("helm", context.programs.run_tool(command), stage)

    def supply() -> Path:
        supply_dependencies(chart, context, run_helm)
        return chart.copy

    return supply


def skips_schema_validation(context: Context) -> bool:
    """A `$ref` in a chart's schema can name any file or address, unless the kernel confines Helm."""
    return context.policy.confined and not landlock.can_confine(network=context.policy.remote)
