"""Fills the `charts/` folder of a chart's copy.

`helm dependency build` on the chart itself would download what is already vendored, follow `file://` out
of the repository, and leave out the dependencies of local dependencies.
"""

from __future__ import annotations

import gzip
import io
import shutil
import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.context import Context
from podshed.render.repository import Stage, real
from podshed.yamltext.nodes import Map, Node, list_at, text_at
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

MAX_NESTING = 10


@dataclass
class Chart:
    copy: Path
    missing: list[Map] = field(default_factory=list)
    local: list[Chart] = field(default_factory=list)
    """The charts that `missing` names by file://."""


def missing_dependencies(path: Path, stage: Stage, context: Context, depth: int = 0) -> Chart:
    """Copies the chart and its local dependencies to the stage, and refuses what may not be fetched."""
    chart = Chart(stage.add(path))
    name = context.repository.name(path)
    if not chart.copy.is_dir():
        return chart
    if not (chart.copy / "Chart.yaml").is_file():
        raise PodshedError(f"{name} holds no Chart.yaml.")
    if depth > MAX_NESTING:
        raise PodshedError(f"{name} depends on itself, or dependencies nest more than {MAX_NESTING} deep.")
    wanted = _listed(chart.copy, name, "requirements.yaml") or _listed(chart.copy, name, "Chart.yaml")
    locked = _listed(chart.copy, name, "Chart.lock") or _listed(chart.copy, name, "requirements.lock")
    vendored = {_name_of(entry) for entry in (chart.copy / "charts").glob("*")}
    for index, dependency in enumerate(wanted):
        called, source = text_at(dependency, "name"), text_at(dependency, "repository")
        if called in vendored:
            continue
        if source.startswith("file://"):
            target = context.repository.locate(real(path), source.removeprefix("file://"))
            chart.local.append(missing_dependencies(target, stage, context, depth + 1))
            source = f"file://{chart.local[-1].copy}"
        elif source.startswith(("https://", "http://", "oci://", "@", "alias:")):
            context.policy.check_remote(f"the dependency {called} of {name}")
        else:
            raise PodshedError(
                f"the dependency {called} of {name} is not in its charts/ folder, "
                "and has no file://, https://, http:// or oci:// repository."
            )
        version = text_at(dependency, "version") or ">=0.0.0-0"
        if locked:
            if index >= len(locked) or text_at(locked[index], "name") != called:
                raise PodshedError(f"the lock file of {name} is out of date. Run `helm dependency update`.")
            version = _pinned(version, text_at(locked[index], "version"))
        chart.missing.append({"name": called, "version": version, "repository": source, "alias": f"d{index}"})
    return chart


def supply_dependencies(chart: Chart, context: Context, run_helm: Callable[..., bytes]) -> None:
    for local in chart.local:
        supply_dependencies(local, context, run_helm)
    if not chart.missing:
        return
    folder = context.new_folder()
    wrapper: Map = {
        "apiVersion": "v2",
        "name": "missing",
        "version": "0.0.0",
        "dependencies": [*chart.missing],
    }
    (folder / "Chart.yaml").write_bytes(write_documents([wrapper]))
    run_helm("dependency", "update", str(folder))
    shutil.copytree(folder / "charts", chart.copy / "charts", dirs_exist_ok=True)


def _pinned(constraint: str, locked: str) -> str:
    """Both at once, so that a lock file which no longer fits Chart.yaml is an error."""
    if constraint == locked:
        return locked
    return " || ".join(f"{option.strip()}, {locked}" for option in constraint.split("||"))


def _listed(folder: Path, name: str, file: str) -> list[Node]:
    return list_at(_first_document(folder / file, f"{name}/{file}"), "dependencies")


def _first_document(path: Path, name: str) -> Node | None:
    documents = read_documents(path.read_bytes(), name, lambda _: None) if path.is_file() else []
    return documents[0] if documents else None


def _name_of(vendored: Path) -> str | None:
    if vendored.is_dir():
        return text_at(_first_document(vendored / "Chart.yaml", f"charts/{vendored.name}/Chart.yaml"), "name")
    try:
        with gzip.open(vendored) as packed, tarfile.open(fileobj=io.BytesIO(packed.read(2**16))) as archive:
            # An archive's folder has the chart's name. macOS puts a hidden file before it.
            tops = (member.name.removeprefix("./").partition("/")[0] for member in archive)
            return next((top for top in tops if not top.startswith(".")), None)
    except (tarfile.TarError, zlib.error, EOFError, OSError):
        return None
