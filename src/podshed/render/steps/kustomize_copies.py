"""The folders that Kustomize reads: the copy of the repository, and its clones of remote bases."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.repository import Repository, Stage, real


@dataclass(frozen=True)
class Copies:
    repository: Repository
    stage: Stage
    temporary: Path
    """Kustomize's temporary folder, which has a folder for each clone."""

    def boundary(self, path: Path) -> Repository:
        """The copy or the clone that a path of Kustomize's lies in."""
        if path.is_relative_to(self.stage.folder):
            return Repository(self.stage.folder, self.stage.twin(self.repository.app))
        if self.temporary not in path.parents:
            raise PodshedError(f"{path.name} is outside the repository.")
        clone = self.temporary / path.relative_to(self.temporary).parts[0]
        return Repository(clone, clone)

    def original(self, path: Path) -> tuple[Repository, Path]:
        """What a path of Kustomize's stands for, and in which repository. A clone stands for itself."""
        path = real(path)
        boundary = self.boundary(path)
        if boundary.root != self.stage.folder:
            return boundary, path
        return self.repository, self.repository.root / path.relative_to(boundary.root)


def overwrite(path: Path, data: bytes) -> None:
    path.unlink(missing_ok=True)  # It may be a link to a file that another kustomization shares.
    path.write_bytes(data)
