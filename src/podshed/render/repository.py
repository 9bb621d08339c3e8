"""The boundary of what a render may read, and the private copy that Helm and Kustomize work on."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from podshed.errors import PodshedError
from podshed.yamltext.reader import MAX_BYTES

MAX_COPIED_BYTES = 2**30
MAX_COPIED_FILES = 200_000


@dataclass(frozen=True)
class Repository:
    root: Path
    app: Path
    """Messages and path annotations are relative to this folder. Neither path has a symlink in it."""

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.app)

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.root) and real(path).is_relative_to(self.root)

    def locate(self, folder: Path, reference: str) -> Path:
        """The path that `reference` spells, which exists and stays inside. It may still have symlinks."""
        if reference.startswith("/"):
            raise PodshedError(f"{reference} is an absolute path. Name a file of the repository, relatively.")
        path = joined(folder, reference)
        self.check(path)
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long.
            raise PodshedError(f"{self.name(path)} does not exist.")
        return path

    def check(self, path: Path) -> None:
        # Every step of the way counts: a link that leaves and comes back depends on what is outside.
        inside = [step for step in (path, *path.parents) if step.is_relative_to(self.root)]
        if not inside:
            raise PodshedError(f"{self.name(path)} is outside the repository.")
        if not all(map(self.holds, inside)):
            raise PodshedError(f"{self.name(path)} leads out of the repository through a symlink.")

    def read(self, path: Path) -> bytes:
        self.check(path)
        if not path.is_file():
            raise PodshedError(f"{self.name(path)} is not a file.")
        if path.stat().st_size > MAX_BYTES:
            raise PodshedError(f"{self.name(path)} is larger than {MAX_BYTES >> 20} MiB.")
        return path.read_bytes()


def joined(folder: Path, reference: str) -> Path:
    """Takes `..` by its spelling, as Helm and Kustomize do."""
    if "\0" in reference:
        raise PodshedError(f"{reference!r} is not a path.")
    return Path(os.path.normpath(folder / reference))


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


class Stage:
    """The parts of a repository that one step needs, laid out as they are there.

    The tools may change it at will, and no link in it leads anywhere else.
    """

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.folder = folder
        self._repository = repository
        self._seen: set[Path] = set()
        self._bytes = 0

    def twin(self, path: Path) -> Path:
        return self.folder / path.relative_to(self._repository.root)

    def add(self, path: Path, *, skip_outward_links: bool = False) -> Path:
        """Copies a file or folder, with all that its links lead to, and returns the copy."""
        self._repository.check(path)
        waiting = [self._follow(path)]
        while waiting:
            source = waiting.pop()
            if source in self._seen:
                continue
            self._seen.add(source)
            if len(self._seen) > MAX_COPIED_FILES:
                raise PodshedError(f"this step needs more than {MAX_COPIED_FILES:,} files.")
            if source.is_symlink():
                if self._repository.holds(source) or not skip_outward_links:
                    self._repository.check(source)
                    waiting.append(self._follow(source))
            elif source.is_dir():
                self.twin(source).mkdir(parents=True, exist_ok=True)
                waiting += [child for child in source.iterdir() if child.name != ".git"]
            elif source.is_file():
                self._copy(source)
        return self.twin(real(path))

    def restore_names(self, text: str) -> str:
        """A tool's message, as if it had worked on the repository."""
        app = str(self.twin(self._repository.app))
        return text.replace(f"{app}/", "").replace(app, ".").replace(f"{self.folder}/", "/")

    def _follow(self, path: Path) -> Path:
        """Repeats each link on the way to `path`, and returns where they lead."""
        here = self._repository.root
        for part in path.relative_to(here).parts:
            here /= part
            if here.is_symlink():
                link, here = self.twin(here), real(here)
                if not link.is_symlink():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(os.path.relpath(self.twin(here), link.parent))
        return here

    def _copy(self, source: Path) -> None:
        self._bytes += source.stat().st_size
        if self._bytes > MAX_COPIED_BYTES:
            raise PodshedError(f"this step needs more than {MAX_COPIED_BYTES >> 30} GiB of files.")
        target = self.twin(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
