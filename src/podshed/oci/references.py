"""Image references, read as Docker reads them, and the patterns that an operator matches them with."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from podshed.errors import PodshedError

DOCKER_HUB = "docker.io"

_LABEL = r"[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*"
_HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-fA-F:]+\])(?::[0-9]{{1,5}})?")
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REST = re.compile(
    rf"(?P<repository>{_PART}(?:/{_PART})*)(?::(?P<tag>\w[\w.-]{{0,127}}))?"
    r"(?:@(?P<digest>sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}))?",
    re.ASCII,
)
_MAX_LENGTH = 600


class Reference(NamedTuple):
    registry: str
    repository: str
    version: str
    """A digest if one was given, else a tag."""

    @property
    def is_pinned(self) -> bool:
        return ":" in self.version

    def __str__(self) -> str:
        return f"{self.registry}/{self.repository}{'@' if self.is_pinned else ':'}{self.version}"


def parse_reference(text: str) -> Reference:
    registry, rest = _split_registry(text)
    found = _REST.fullmatch(rest) if len(text) <= _MAX_LENGTH and _HOST.fullmatch(registry) else None
    if not found:
        raise PodshedError(
            f"{text[:_MAX_LENGTH]!r} isn't an image reference, such as registry.example/name:1"
        )
    # Beside a digest a tag is only a comment. Dropping it keeps it from satisfying an allow-list.
    return Reference(registry, found["repository"], found["digest"] or found["tag"] or "latest")


def matches(image: Reference, patterns: Iterable[str]) -> bool:
    return any(pattern == "*" or _matches(image, pattern) for pattern in patterns)


def _matches(image: Reference, pattern: str) -> bool:
    # Each part is matched alone, or `*.corp.example/*` would admit `evil.example/x.corp.example/y`.
    registry, rest = _split_registry(pattern)
    name, _, digest = rest.partition("@")
    repository, _, tag = name.partition(":")
    if digest:
        right_version = image.is_pinned and fnmatchcase(image.version, digest)
    else:
        right_version = tag in ("", "*") or (not image.is_pinned and fnmatchcase(image.version, tag))
    right_registry = image.registry == registry or fnmatchcase(image.registry, registry)
    return right_registry and fnmatchcase(image.repository, repository) and right_version


def _split_registry(text: str) -> tuple[str, str]:
    first, slash, rest = text.partition("/")
    if not slash or not (first == "localhost" or first != first.lower() or set(first) & set(".:*")):
        first, rest = DOCKER_HUB, text
    registry = canonical_registry(first)
    if registry == DOCKER_HUB and "/" not in rest and not (slash and rest == "*"):
        rest = f"library/{rest}"
    return registry, rest


def canonical_registry(host: str) -> str:
    host = host.lower()
    return DOCKER_HUB if host in ("index.docker.io", "registry-1.docker.io") else host
