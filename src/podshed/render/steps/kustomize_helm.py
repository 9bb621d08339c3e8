"""`helmCharts`. Kustomize's `helm` only says what it wants, and podshed builds the command that runs."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.context import Context
from podshed.render.helm.chart import prepare, skips_schema_validation
from podshed.render.helm.downloads import Downloader
from podshed.render.helm.files import Reader, content_of
from podshed.render.helm.values import values_flag
from podshed.render.repository import Repository, joined, real
from podshed.render.steps.kustomizations import CHART_KEYS, values_of
from podshed.render.steps.kustomize_copies import Copies
from podshed.yamltext.nodes import Map, Node, Scalar, list_at, map_at, text_at

_SWITCHES = ("--untar", "--include-crds", "--skip-tests", "--no-hooks", "--debug", "--devel")
_TEMPLATE_OPTIONS = ("--namespace", "--name-template", "--api-versions", "--kube-version", "-f")
_ANY_VERSION = ">0.0.0-0"


class Charts:
    def __init__(self, copies: Copies, context: Context) -> None:
        self._copies = copies
        self._context = context
        self._pulled: set[Path] = set()
        self._version = b""

    def admit_listed(self, kustomization: Map, folder: Path) -> None:
        charts = [
            map_at(each) for listed in values_of(kustomization, *CHART_KEYS) for each in list_at(listed)
        ]
        # In the legacy form, the last chart that names a chartHome does so for all.
        homes = [chart for chart in charts if _setting(chart, "charthome")]
        settings = [*homes, *values_of(kustomization, "helmglobals")]
        for chart in charts:
            self.admit(chart, map_at(settings[-1]) if settings else {}, folder)

    def admit(self, chart: Map, settings: Map, folder: Path) -> None:
        """Checks a chart before Kustomize acts on it, and copies it if it lies outside the kustomization."""
        policy = self._context.policy
        if not policy.enable_helm:
            advice = "The operator can set `enableHelm: true` in render.yaml" if policy.confined else ""
            raise PodshedError(
                "the kustomization has Helm charts, and Kustomize's Helm support is off. "
                f"{advice or 'Add --enable-helm'}, or use a `helm` step."
            )
        name, home = _setting(chart, "name", "chartname"), _setting(settings, "charthome") or "charts"
        repo, version = _setting(chart, "repo", "chartrepourl"), _setting(chart, "version", "chartversion")
        for word in (name, _setting(chart, "releasename")):
            _refuse_flag(word)
        # Kustomize writes a file whose path has the name in it.
        if policy.confined and ".." in name.split("/"):
            raise PodshedError(f"the chart's name {name!r} has `..`. Give its folder in `chartHome`.")
        if home.startswith("/"):
            raise PodshedError(f"the chartHome {home} is an absolute path. Name a folder of the repository.")
        repository, folder = self._copies.original(folder)
        path = joined(folder, f"{home}/{f'{name}-{version}' if repo and version else ''}/{name}")
        repository.check(path)
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long.
            if repo:
                policy.check_remote(f"the chart {name}")
        elif repository is self._copies.repository:
            self._copies.stage.add(path, skip_outward_links=True)

    def call(self, arguments: list[str], _: Path, __: bytes) -> bytes:
        """Stands for `helm`. The words are read by their places, so none can pass for a flag."""
        match arguments:
            case ["version", *_]:
                self._version = self._version or self._helm("version", "--short")
                return self._version
            case ["pull", "--untar", "--untardir", home, "--repo", repo, name, *rest]:
                return self._pull(Path(home), repo, name, rest)
            case ["pull", "--untar", "--untardir", home, address, *rest]:
                repo, _slash, name = address.rpartition("/")
                return self._pull(Path(home), repo, name, rest)
            case ["template", release, chart, *rest]:
                return self._template(release, Path(chart), rest)
        raise PodshedError(f"Kustomize ran `helm {arguments[0]}` in a way that podshed doesn't know.")

    def _pull(self, home: Path, repo: str, name: str, words: list[str]) -> bytes:
        options = dict(_options(words, ("--version",)))
        self._copies.boundary(real(home))
        version = options.get("--version") or (_ANY_VERSION if "--devel" in options else "")
        archive = Downloader(self._context).fetch(repo, name, version)
        # Kustomize reads the chart's values.yaml, or another of its files, by itself.
        chart = real(home / name)
        self._copies.boundary(chart)
        reader = Reader(self._context.repository, confined=True)
        for inner, file in reader.archive(archive, f"the chart {name}").items():
            if chart in (target := joined(chart, inner)).parents:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content_of(file, inner))
        self._pulled.add(chart)
        return b""

    def _template(self, release: str, chart: Path, words: list[str]) -> bytes:
        flags = ["--skip-schema-validation"] if skips_schema_validation(self._context) else []
        for flag, value in _options(words, _TEMPLATE_OPTIONS):
            if flag == "-f":
                self._copies.boundary(real(file := Path(value or "")))
                flags.append(values_flag(file))
            else:
                flags.append(flag if value is None else f"{flag}={value}")
        names = [release, "--"] if release == "--generate-name" else ["--", release]
        chart = real(chart)
        repository, chart = (
            (Repository(chart, chart), chart) if chart in self._pulled else self._copies.original(chart)
        )
        whole = prepare(replace(self._context, repository=repository), chart)()
        return self._helm("template", *flags, *names, str(whole))

    def _helm(self, *arguments: str) -> bytes:
        programs = self._context.programs
        result = programs.run_tool([programs.find("helm"), *arguments])
        return self._context.stdout_of("helm", result, self._copies.stage)


def _setting(settings: Map, *keys: str) -> str:
    """Kustomize would read a tag, or a key in two spellings, otherwise than these checks do."""
    values: list[Node] = values_of(settings, *keys)
    if len(values) > 1 or any(isinstance(each, Scalar) and each.tag for each in [*settings, *values]):
        raise PodshedError(f"a chart must give `{keys[0]}` once, and as plain text with no YAML tag.")
    return text_at(values[0]) if values else ""


def _refuse_flag(word: str) -> None:
    if word.startswith("-"):
        raise PodshedError(f"{word!r} can't be the name of a chart or a release: it starts with a dash.")


def _options(words: list[str], with_value: tuple[str, ...]) -> list[tuple[str, str | None]]:
    options: list[tuple[str, str | None]] = []
    rest = iter(words)
    for word in rest:
        if word not in with_value + _SWITCHES:
            raise PodshedError(f"Kustomize gave Helm {word!r}, which podshed doesn't pass on.")
        options.append((word, next(rest, "") if word in with_value else None))
    return options
