"""What an operator allows a repository, and adds to it. Rules for images and network are the broker's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import UNSET, UnsetType

from podshed.errors import PodshedError
from podshed.inputs.files import read_file
from podshed.render.chart_logins import ChartLogin
from podshed.render.pipeline import Step
from podshed.yamltext.decoder import MAX_SETTINGS_BYTES, Settings, decode

ANY_ARGUMENTS = "..."


class _Section(Settings, frozen=True):
    remote: bool | UnsetType = UNSET
    enable_helm: bool | UnsetType = UNSET
    exec: dict[str, list[str]] = {}
    append: list[Step] = []
    logins: list[ChartLogin] = []
    share_charts: bool | UnsetType = UNSET

    def __post_init__(self) -> None:
        for name, command in self.exec.items():
            if not command or not command[0].startswith("/"):
                raise PodshedError(f"the command for `{name}` must start with a program's absolute path.")


class _File(_Section, frozen=True):
    projects: dict[str, _Section] = {}


@dataclass(frozen=True)
class Policy:
    confined: bool = False
    """The repository's author is somebody else, who may see nothing of this machine."""
    remote: bool = True
    enable_helm: bool = False
    """A kustomization may have `helmCharts`."""
    programs: dict[str, list[str]] = field(default_factory=dict)
    append: tuple[Step, ...] = ()
    folder: Path = Path()
    """Where the files of the appended steps are."""
    logins: tuple[ChartLogin, ...] = ()
    share_charts: bool = False
    """The project uses the same cached charts as the others that have this set."""

    def login_for(self, url: str) -> ChartLogin | None:
        """The one with the longest path, and of those the project's own."""
        covering = [login for login in self.logins if login.covers(url)]
        return max(covering, key=lambda login: len(urlsplit(login.url).path.rstrip("/")), default=None)

    def check_remote(self, what: str) -> None:
        if not self.remote:
            raise PodshedError(
                f"{what} is remote, and the operator forbids remote sources. Copy it into the repository."
            )

    def program(self, name: str, arguments: Sequence[str] = ()) -> list[str]:
        """The command for an exec function. An argument can make a program do anything, so it needs leave."""
        if name not in self.programs:
            listed = f"The list: {', '.join(self.programs)}." if self.programs else "Use an image instead."
            advice = listed if self.confined else f"To run it on this machine, add --allow-exec {name}."
            raise PodshedError(f"the exec function {name!r} is not on the operator's list. {advice}")
        *fixed, last = self.programs[name]
        if last == ANY_ARGUMENTS and fixed:
            return [*fixed, *arguments]
        if arguments:
            raise PodshedError(
                f"the exec function {name!r} may not be given arguments. "
                f"The operator can allow them by ending its command with {ANY_ARGUMENTS!r}."
            )
        return [*fixed, last]


def load_policy(path: Path, project: str | None) -> Policy:
    general = decode(read_file(path, MAX_SETTINGS_BYTES, f"the policy {path}"), str(path), _File)
    own = general.projects.get(project or "", _Section())
    return Policy(
        confined=True,
        remote=(general.remote if own.remote is UNSET else own.remote) is not False,
        enable_helm=(general.enable_helm if own.enable_helm is UNSET else own.enable_helm) is True,
        programs=general.exec | own.exec,
        append=(*own.append, *general.append),
        folder=path.parent.resolve(),
        logins=(*own.logins, *general.logins),
        share_charts=(general.share_charts if own.share_charts is UNSET else own.share_charts) is True,
    )
