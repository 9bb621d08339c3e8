"""A package's .krmignore. It looks like a .gitignore, but kpt reads it by simpler rules."""

from __future__ import annotations

import glob
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from podshed.errors import PodshedError
from podshed.inputs.text import text_of
from podshed.render.repository import Repository

KRMIGNORE = ".krmignore"
_SPECIAL = re.compile(r"\\(?P<escaped>.)|\[(?P<negated>\^?+)(?P<members>[^\]\\]+)\]|[\[\\]")


@dataclass(frozen=True)
class _Pattern:
    globs: tuple[str, ...]
    """One for each part of a path, so `**` is the same as `*`."""
    anchored: bool
    folders_only: bool
    keeps: bool

    def matches(self, parts: tuple[str, ...], is_folder: bool) -> bool:
        compared = parts if self.anchored else parts[-len(self.globs) :]
        if len(compared) != len(self.globs) or (self.folders_only and not is_folder):
            return False
        return all(map(fnmatchcase, compared, self.globs))


class Krmignore:
    def __init__(self, package: Path, repository: Repository) -> None:
        self._package = package
        self._patterns = []
        file = package / KRMIGNORE
        text = text_of(repository.read(file)) if file.exists() else ""
        for number, line in enumerate((line.strip(" ") for line in text.splitlines()), 1):
            if line and not line.startswith("#"):
                try:
                    self._patterns.append(_pattern(line))
                except ValueError:
                    problem = f"can't read the pattern {line[:80]!r}. Correct or remove it"
                    raise PodshedError(f"{repository.name(file)}:{number}: {problem}.") from None

    def ignores(self, path: Path, is_folder: bool) -> bool:
        """A pattern with `!` wins wherever it stands."""
        parts = path.relative_to(self._package).parts
        return {each.keeps for each in self._patterns if each.matches(parts, is_folder)} == {False}


def _pattern(line: str) -> _Pattern:
    text = line[1:] if line.startswith(("!", "\\#")) else line
    if not text.strip("/"):
        raise ValueError
    parts = text.strip("/").split("/")
    if re.search(r"[*?[]", text):
        parts = [_SPECIAL.sub(_for_fnmatch, part) for part in parts]
    return _Pattern(tuple(parts), text.startswith("/"), text.endswith("/"), keeps=line.startswith("!"))


def _for_fnmatch(found: re.Match[str]) -> str:
    """Go escapes with a backslash and negates with `^`. No name has a slash, so it shields a leading `!`."""
    if found["escaped"]:
        return glob.escape(found["escaped"])
    if not found["members"]:
        raise ValueError
    return f"[{'!' if found['negated'] else ''}/{found['members']}]"
