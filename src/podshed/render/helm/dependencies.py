"""Gives every dependency the chart that it asks for.

`helm template` looks only at the top chart's, and only at their names. `helm dependency build` would download
what is already vendored, follow `file://` out of the repository, and leave out those of dependencies.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.context import Context
from podshed.render.helm import versions
from podshed.render.helm.downloads import Downloader
from podshed.render.helm.files import Reader, content_of
from podshed.render.helm.source import ALIASES, SCHEMES
from podshed.render.helm.tree import CHART_FILE, Chart, Dependency, from_archive, from_files, version_in
from podshed.render.repository import real
from podshed.yamltext.nodes import text_at

MAX_DEPENDENCIES = 1000
_ANY_VERSION = ">=0.0.0-0"


@dataclass(frozen=True, eq=False)
class Missing:
    owner: Chart
    dependency: Dependency
    is_optional: bool
    """It, or a chart above it, has a condition or tags."""
    instead: tuple[str, ...]
    """The versions that `charts/` holds."""

    def __str__(self) -> str:
        alias = f" (as {self.dependency.called})" if self.dependency.called != self.dependency.name else ""
        return f"the dependency {self.dependency.name}{alias} of {self.owner.label}"


class Resolver:
    def __init__(self, context: Context, downloader: Downloader) -> None:
        self._context, self._downloader = context, downloader
        self._reader = Reader(context.repository, confined=context.policy.confined)
        self._downloads: dict[tuple[str, str, str], bytes] = {}
        self._count = 0

    def read(self, path: Path, depth: int = 0) -> Chart:
        """A folder or archive of the repository."""
        label = self._context.repository.name(path)
        if path.is_dir():
            label = path.name if label == "." else label
            files = self._reader.folder(path)
            if CHART_FILE not in files and (path / CHART_FILE).is_file():
                raise PodshedError(
                    f"{label}/.helmignore leaves out {CHART_FILE}. "
                    "To Helm, a line with `!` leaves out everything that doesn't match it."
                )
            return from_files(files, label, self._reader, depth, path)
        return self.unpack(self._context.repository.read(path), label, depth)

    def unpack(self, archive: bytes, label: str, depth: int = 0) -> Chart:
        return from_archive(archive, label, self._reader, depth)

    def match(self, chart: Chart, *, is_optional: bool = False) -> list[Missing]:
        """Takes what fits from each `charts/` folder, removes other versions, and returns what it lacks."""
        vendored = list(chart.subcharts.values())
        self._count += len(chart.dependencies)
        if self._count > MAX_DEPENDENCIES:
            raise PodshedError(f"the chart has more than {MAX_DEPENDENCIES:,} dependencies in all.")
        missing = []
        for dependency in chart.dependencies:
            named = {each.version: each for each in reversed(vendored) if each.name == dependency.name}
            wanted = dependency.version or _ANY_VERSION
            # A folder's charts/ may be older than its lock file. An archive is as its author published it.
            if chart.folder and _is_remote(dependency):
                wanted = _locked(chart, dependency) or wanted
            if (version := versions.best(list(named), wanted)) is not None:
                dependency.chart = named[version]
            else:
                missing.append(
                    Missing(chart, dependency, is_optional or dependency.is_optional, tuple(named))
                )
        for entry, subchart in list(chart.subcharts.items()):
            users = [each for each in chart.dependencies if each.chart is subchart]
            if users or all(each.name != subchart.name for each in chart.dependencies):
                may_be_off = bool(users) and all(each.is_optional for each in users)
                missing += self.match(subchart, is_optional=is_optional or may_be_off)
            else:
                del chart.subcharts[entry]
                chart.is_changed = True
                self._context.warn(
                    f"{subchart.label} ({subchart.name} {subchart.version}) is left out, "
                    f"because {chart.label} asks for another version. Run `helm dependency update`."
                )
        return missing

    def check(self, missing: Missing) -> None:
        """All that can be said without the network."""
        dependency = missing.dependency
        if _is_remote(dependency):
            self._context.policy.check_remote(str(missing))
        elif not (dependency.repository.startswith("file://") and missing.owner.folder):
            held = f", which has {' and '.join(missing.instead)} but not {dependency.version}" * bool(
                missing.instead
            )
            source = "file://, " * bool(missing.owner.folder)
            raise PodshedError(
                f"{missing} is not in its charts/ folder{held}, "
                f"and has no {source}https://, http:// or oci:// repository."
            )
        if missing.owner.lock and not _locked(missing.owner, dependency):
            raise PodshedError(
                f"can't get a valid version for {missing}: the lock file is out of date, and has none that "
                f"fits {dependency.version}. Run `helm dependency update`."
            )

    def supply(self, missing: Missing) -> list[Missing]:
        """Returns what the new chart lacks in turn."""
        self.check(missing)
        owner, dependency = missing.owner, missing.dependency
        wanted = _locked(owner, dependency) or dependency.version or _ANY_VERSION
        try:
            chart = self._get(owner, dependency, wanted)
        except PodshedError as error:
            raise PodshedError(f"{missing}: {error}") from None
        if chart.name != dependency.name or not versions.best([chart.version], wanted):
            raise PodshedError(
                f"{missing} must be {dependency.name} {wanted}, but its repository has {chart.name} "
                f"{chart.version}. Correct the version, and run `helm dependency update`."
            )
        # Helm tells a chart's subcharts apart by name and version alone.
        for other in owner.dependencies:
            if other.chart and (other.chart.name, other.chart.version) == (chart.name, chart.version):
                if other.repository != dependency.repository and _content(other.chart) != _content(chart):
                    raise PodshedError(
                        f"{missing} and {other.called} are both {chart.name} {chart.version}, from different "
                        "repositories, and Helm can't tell them apart. Change the version of one."
                    )
                dependency.chart = other.chart
                return []
        attach(missing, chart)
        return self.match(chart, is_optional=missing.is_optional)

    def _get(self, owner: Chart, dependency: Dependency, version: str) -> Chart:
        if owner.folder and not _is_remote(dependency):
            reference = dependency.repository.removeprefix("file://")
            return self.read(self._context.repository.locate(real(owner.folder), reference), owner.depth + 1)
        wish = (dependency.repository, dependency.name, version)
        if wish not in self._downloads:
            self._downloads[wish] = self._downloader.fetch(*wish)
        return self.unpack(self._downloads[wish], f"the chart {dependency.name}", owner.depth + 1)


def attach(missing: Missing, chart: Chart) -> None:
    """As an archive, so that the owner's .helmignore says nothing about its files."""
    owner = missing.owner
    entry = next(name for number in count() if (name := f"dependency-{number}.tgz") not in owner.subcharts)
    owner.subcharts[entry] = missing.dependency.chart = chart
    owner.is_changed = True


def detach(missing: Missing) -> None:
    owner, chart = missing.owner, missing.dependency.chart
    owner.subcharts = {entry: each for entry, each in owner.subcharts.items() if each is not chart}
    missing.dependency.chart = None


def _content(chart: Chart) -> dict[str, bytes]:
    """Packaging rewrites Chart.yaml, so that is left out."""
    return {name: content_of(file, name) for name, file in chart.files.items() if name != CHART_FILE}


def _is_remote(dependency: Dependency) -> bool:
    return dependency.repository.startswith((*SCHEMES, *ALIASES))


def _locked(chart: Chart, dependency: Dependency) -> str | None:
    """The version in the lock file, if that still fits what the chart asks for."""
    index = chart.dependencies.index(dependency)
    for entry in chart.lock[index : index + 1]:
        version = version_in(entry)
        fits = version == dependency.version or versions.satisfies(
            version, dependency.version or _ANY_VERSION
        )
        if fits and text_at(entry, "name") == dependency.name:
            return version or _ANY_VERSION
    return None
