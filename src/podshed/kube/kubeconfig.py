"""The kubeconfig format. These files hold secrets, so no error quotes a value."""

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.files import read_file, read_text

MAX_BYTES = 16 * 1024 * 1024


class _Section(msgspec.Struct, rename="kebab", frozen=True):
    pass


class Extension(_Section, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(_Section, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class Context(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class Variable(_Section, frozen=True):
    name: str
    value: str = ""


class Plugin(msgspec.Struct, rename="camel", frozen=True):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"

    def located(self, entry: "Entry[User]") -> "Plugin":
        """A bare name is looked up on PATH."""
        is_path = "/" in self.command or os.sep in self.command
        return msgspec.structs.replace(self, command=str(entry.path(self.command))) if is_path else self


class ProviderConfig(_Section, frozen=True):
    id_token: str = ""


class Provider(_Section, frozen=True):
    config: ProviderConfig = ProviderConfig()


class User(_Section, frozen=True):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    auth_provider: Provider | None = None
    exec: Plugin | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


SectionT = TypeVar("SectionT", bound=_Section)


@dataclass(frozen=True)
class Entry(Generic[SectionT]):
    """One cluster, user or context. Its paths are relative to the file that it came from."""

    title: str
    values: SectionT
    file: Path

    def error(self, complaint: str) -> PodshedError:
        return PodshedError(f"{self.title} in kubeconfig {self.file} {complaint}")

    def path(self, name: str) -> Path:
        return self.file.absolute().parent / name

    def content(self, key: str, inline: str, name: str) -> bytes | None:
        try:
            if inline:
                return base64.b64decode("".join(inline.split()), validate=True)
        except ValueError:
            raise self.error(f"has {key}-data that is not base64") from None
        if "\n" in name or "\0" in name or len(name) > 1000:
            raise self.error(f"has a {key} that is not a file's name. Did you mean {key}-data?")
        file = self.path(name)
        title = f"the {key} of {self.title}, {file}"
        return read_text(file, MAX_BYTES, title, "replace").encode() if name else None


class Kubeconfig:
    """Several files as one. The first to define a name wins."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self._entries: dict[tuple[str, str], tuple[object, Path]] = {}
        self.current_context = ""
        for file in files:
            document = _parse(file)
            self.current_context = self.current_context or str(document.get("current-context", ""))
            for kind in ("cluster", "user", "context"):
                items = document.get(f"{kind}s", [])
                if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                    raise PodshedError(f"{kind}s in kubeconfig {file} is not a list of named entries")
                for item in items:
                    self._entries.setdefault((kind, str(item.get("name", ""))), (item.get(kind, {}), file))

    def __str__(self) -> str:
        return os.pathsep.join(map(str, self._files))

    def names(self, section: type[_Section]) -> list[str]:
        return [name for kind, name in self._entries if kind == section.__name__.lower()]

    def find(self, section: type[SectionT], name: str) -> Entry[SectionT]:
        kind = section.__name__.lower()
        if (kind, name) not in self._entries:
            raise PodshedError(f"there is no {kind} {name!r} in kubeconfig {self}")
        values, file = self._entries[kind, name]
        try:
            return Entry(f"{kind} {name!r}", msgspec.convert(values, section), file)
        except msgspec.ValidationError as error:
            raise PodshedError(f"{kind} {name!r} in kubeconfig {file} is malformed: {error}") from None


def _parse(file: Path) -> dict[str, Any]:
    from podshed.yamltext.values import read_values  # a process in a pod never needs it

    name = f"kubeconfig {file}"
    documents = read_values(read_file(file, MAX_BYTES, name), name, lambda _: None)
    document = _without_nulls(documents[0]) if documents else {}
    if not isinstance(document, dict) or document.get("kind", "Config") != "Config":
        raise PodshedError(f"{file} is not a kubeconfig")
    return document


def _without_nulls(value: Any) -> Any:
    """To kubectl a null is a missing key."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
