"""What every step is given, and what it gives back."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Call, Result
from podshed.functions.runner import Runner
from podshed.render.argocd.application import Application
from podshed.render.policy import Policy
from podshed.render.programs import Programs
from podshed.render.repository import Repository, Stage
from podshed.render.resource_list import tail
from podshed.render.resources import Resource
from podshed.yamltext.reader import Warn


@dataclass(frozen=True)
class Output:
    resources: list[Resource]
    text: bytes | None = None
    """The same resources as their tool printed them, if that is fit to be the final output."""


@dataclass(frozen=True)
class Task:
    """A step that has passed every check that can be made before anything runs."""

    run: Callable[[list[Resource]], Output]
    calls: tuple[Call, ...] = ()
    """The functions that it is known to call, so that their pods can start early."""


@dataclass(frozen=True)
class Context:
    repository: Repository
    application: Application
    policy: Policy
    programs: Programs
    runner: Runner
    scratch: Path
    warn: Warn

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch / "work"))

    def new_stage(self) -> Stage:
        return Stage(self.repository, self.new_folder())

    def stdout_of(self, tool: str, result: Result, stage: Stage) -> bytes:
        log = stage.restore_names(tail(result.stderr))
        if result.code != 0:
            raise PodshedError(f"{tool} exited with code {result.code}.\n{log}".strip())
        if log:
            self.warn(log)
        return result.stdout
