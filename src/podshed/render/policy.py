"""What an operator allows a repository, and adds to it. Rules for images and network are the broker's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import UNSET, UnsetType

from podshed.errors import PodshedError
from podshed.inputs.files import read_file
from podshed.render.pipeline import Step
from podshed.yamltext.decoder import MAX_SETTINGS_BYTES, Settings, decode

ANY_ARGUMENTS = "..."
_PORTS = {"http": 80, "https": 443, "oci": 443}


def origin_of(url: str) -> tuple[str, str, int] | None:
    """Scheme, host and port. None if `url` is no plain address of a chart repository or registry."""
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        return None
    is_plain = parts.scheme in _PORTS and "@" not in parts.netloc and "\\" not in url and url.isprintable()
    return (parts.scheme, parts.hostname, port) if parts.hostname and is_plain else None


class ChartLogin(Settings, frozen=True):
    """For a chart repository or registry, or for all those below one address."""

    url: str
    username: str
    password_file: str
    name: str = ""
    """What `@name` and `name/chart` call it."""
    token_url: str = ""
    """For a registry that signs people in at another host."""

    def __post_init__(self) -> None:
        if not origin_of(self.url) or "?" in self.url or "#" in self.url:
            raise PodshedError(
                "a login's `url` must start with https://, http:// or oci://, and hold no password, ? or #."
            )
        if self.token_url and not (origin_of(self.token_url) and self.token_url.startswith("https://")):
            raise PodshedError("`tokenUrl` must be an https:// address.")
        if not self.password_file.startswith("/"):
            raise PodshedError("`passwordFile` must be an absolute path.")

    def covers(self, url: str) -> bool:
        if origin_of(url) != origin_of(self.url):
            return False
        path, own = (unquote(urlsplit(each).path).rstrip("/") + "/" for each in (url, self.url))
        # A server may read any of these as a way up and out of the login's path.
        return path.startswith(own) and not any(way in path for way in ("/..", "\\", "%"))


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
