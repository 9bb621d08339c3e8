"""A chart with the charts in its `charts/` folder, at every depth."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.helm.files import Files, Reader, content_of, packed
from podshed.render.helm.versions import satisfies
from podshed.yamltext.nodes import DoubleQuoted, Map, Node, Plain, at, list_at, text_at
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

MAX_NESTING = 10
CHART_FILE = "Chart.yaml"
_REQUIREMENTS = "requirements.yaml"


@dataclass(eq=False)
class Dependency:
    entry: Map
    """As the chart lists it."""
    chart: Chart | None = None

    @property
    def name(self) -> str:
        return text_at(self.entry, "name")

    @property
    def called(self) -> str:
        return text_at(self.entry, "alias") or self.name

    @property
    def version(self) -> str:
        return version_in(self.entry)

    @property
    def repository(self) -> str:
        return text_at(self.entry, "repository")

    @property
    def conditions(self) -> list[str]:
        return [path for path in text_at(self.entry, "condition").strip().split(",") if path]

    @property
    def is_optional(self) -> bool:
        return bool(self.conditions or list_at(self.entry, "tags"))


@dataclass(eq=False)
class Chart:
    label: str
    """What messages call it."""
    files: Files
    """Without those of its subcharts."""
    depth: int = 0
    folder: Path | None = None
    """Where it lies in the repository, unless it came from an archive."""
    archive: bytes | None = None
    """What it came from."""
    subcharts: dict[str, Chart] = field(default_factory=dict)
    """By their names in `charts/`."""
    is_changed: bool = False
    """A subchart was added or removed."""

    def __post_init__(self) -> None:
        if CHART_FILE not in self.files:
            raise PodshedError(f"{self.label} holds no {CHART_FILE}.")
        about = self.document(CHART_FILE)
        self.name, self.version = text_at(about, "name"), version_in(about)
        requirements = self.document(_REQUIREMENTS)
        self.list_file = CHART_FILE if at(requirements, "dependencies") is None else _REQUIREMENTS
        self.listing = about if self.list_file == CHART_FILE else requirements
        entries = list_at(self.listing, "dependencies")
        self.dependencies = [Dependency(entry) for entry in entries if isinstance(entry, dict)]

    @cached_property
    def lock(self) -> list[Node]:
        return list_at(self.document("Chart.lock") or self.document("requirements.lock"), "dependencies")

    def document(self, file: str) -> Map:
        name = f"{self.label}/{file}"
        documents = read_documents(content_of(self.files.get(file, b""), name), name, lambda _: None)
        return documents[0] if documents and isinstance(documents[0], dict) else {}


def version_in(node: Node) -> str:
    """Helm reads `version: 1.10` as a number, and so as 1.1."""
    text = text_at(node, "version")
    is_number = isinstance(at(node, "version"), Plain) and re.fullmatch(r"[0-9]+\.[0-9]+", text)
    return text.rstrip("0").rstrip(".") if is_number else text


def from_archive(data: bytes, label: str, reader: Reader, depth: int = 0) -> Chart:
    chart = from_files(reader.archive(data, label), label, reader, depth, None)
    chart.archive = data
    return chart


def from_files(files: Files, label: str, reader: Reader, depth: int, folder: Path | None) -> Chart:
    if depth > MAX_NESTING:
        raise PodshedError(f"{label} depends on itself, or dependencies nest more than {MAX_NESTING} deep.")
    own: Files = {}
    inner: dict[str, Files] = {}
    subcharts = {}
    for path, file in files.items():
        found = re.fullmatch(r"charts/([^/._][^/]*)(?:/(.+))?", path, re.DOTALL)
        if found and found[2] and not path.endswith(".prov"):
            inner.setdefault(found[1], {})[found[2]] = file
        elif found and not found[2] and path.endswith(".tgz"):
            name = f"{label}/{path}"
            subcharts[found[1]] = from_archive(content_of(file, name), name, reader, depth + 1)
        else:
            own[path] = file
    for entry, held in inner.items():
        place = folder and folder / "charts" / entry
        subcharts[entry] = from_files(held, f"{label}/charts/{entry}", reader, depth + 1, place)
    return Chart(label, own, depth, folder, subcharts=dict(sorted(subcharts.items())))


def files_of(chart: Chart, only: tuple[str, ...] = ()) -> Files:
    """With `only`, each chart keeps just the files of those names."""
    files = {name: file for name, file in chart.files.items() if not only or name in only}
    if pins := _pins(chart):
        listed: list[Node] = [each.entry | pins.get(each, {}) for each in chart.dependencies]
        files[chart.list_file] = write_documents([chart.listing | {"dependencies": listed}])
    for entry, subchart in chart.subcharts.items():
        if not entry.endswith(".tgz"):
            files |= {f"charts/{entry}/{name}": file for name, file in files_of(subchart, only).items()}
        else:
            files[f"charts/{entry}"] = archive_of(subchart, only)
    return files


def archive_of(chart: Chart, only: tuple[str, ...] = ()) -> bytes:
    return (
        chart.archive if chart.archive and not only and _is_as_read(chart) else packed(files_of(chart, only))
    )


def _is_as_read(chart: Chart) -> bool:
    return not chart.is_changed and not _pins(chart) and all(map(_is_as_read, chart.subcharts.values()))


def _pins(chart: Chart) -> dict[Dependency, Map]:
    """Of several charts that fit a range, Helm takes any. If none fits, it drops the alias without a word."""
    pins: dict[Dependency, Map] = {}
    for dependency in chart.dependencies:
        named = [each for each in chart.subcharts.values() if each.name == dependency.name]
        fitting = [each for each in named if satisfies(each.version, dependency.version)]
        is_plain = len(named) == 1 and dependency.called == dependency.name
        if dependency.chart and fitting != [dependency.chart] and not is_plain:
            pins[dependency] = {"version": DoubleQuoted(dependency.chart.version)}
    return pins
