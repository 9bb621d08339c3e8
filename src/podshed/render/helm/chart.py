"""Makes a chart ready for `helm template`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from podshed.render import landlock
from podshed.render.context import Context
from podshed.render.helm.conditions import switched_on
from podshed.render.helm.dependencies import Missing, Resolver, detach
from podshed.render.helm.downloads import Downloader
from podshed.render.helm.files import write_folder
from podshed.render.helm.source import without_passwords
from podshed.render.helm.tree import Chart, archive_of, files_of


class Prepared:
    """Call it to fetch what the chart lacks. It returns a folder or an archive in the scratch folder.

    With the `flags` that `helm template` will get, a dependency that they switch off isn't fetched.
    """

    def __init__(self, context: Context, resolver: Resolver, chart: Chart) -> None:
        self._context, self._resolver, self._chart = context, resolver, chart
        self._missing: list[Missing] = []
        waiting = resolver.match(chart)
        while waiting:
            missing = waiting.pop(0)
            if not missing.is_optional:
                resolver.check(missing)
            if not missing.is_optional and missing.dependency.repository.startswith("file://"):
                waiting += resolver.supply(missing)
            else:
                self._missing.append(missing)

    def __call__(self, flags: Sequence[str] | None = None) -> Path:
        while needed := self._needed(flags):
            # A chart that is fetched now can switch others on, so no stub stays.
            for missing in self._missing:
                detach(missing)
            self._missing = [each for each in self._missing if each not in needed]
            for missing in needed:
                self._missing += self._resolver.supply(missing)
        return self._write()

    def _needed(self, flags: Sequence[str] | None) -> list[Missing]:
        if flags is None or not self._missing:
            return self._missing

        def template(only: tuple[str, ...]) -> bytes:
            # If this fails, so will the render itself, which gives the reason.
            programs = self._context.programs
            command = [programs.find("helm"), "template", *flags, "--", "release", str(self._write(only))]
            return programs.run_tool(command).stdout

        certain = [each for each in self._missing if not each.is_optional]
        return certain or switched_on(self._chart, self._missing, template)

    def _write(self, only: tuple[str, ...] = ()) -> Path:
        path = self._context.new_folder() / ("chart" if self._chart.folder else "chart.tgz")
        if self._chart.folder:
            write_folder(files_of(self._chart, only), path)
        else:
            path.write_bytes(archive_of(self._chart, only))
        return path


def prepare(context: Context, path: Path) -> Prepared:
    """Checks a chart's folder or archive in the repository, as far as that takes no network."""
    resolver = Resolver(context, Downloader(context))
    return Prepared(context, resolver, resolver.read(path))


def prepare_remote(context: Context, *, repo: str, name: str, version: str) -> Prepared:
    """Fetches a chart and checks it."""
    downloader = Downloader(context)
    resolver = Resolver(context, downloader)
    archive = downloader.fetch(repo, name, version)
    return Prepared(context, resolver, resolver.unpack(archive, without_passwords(name)))


def skips_schema_validation(context: Context) -> bool:
    """A `$ref` in a chart's schema can name any file or address, unless the kernel confines Helm."""
    return context.policy.confined and not landlock.can_confine(network=context.policy.remote)
