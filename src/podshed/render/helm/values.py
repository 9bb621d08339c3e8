"""The flags that give Helm its values. What an Application sets means what it does in `source.helm`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.context import Context
from podshed.render.overrides import HelmOverrides
from podshed.render.pipeline import Helm
from podshed.render.repository import Repository, Stage, joined
from podshed.yamltext.writer import write_documents

_NAME = re.compile(r"(?:\\.|[^\\=,])+", re.DOTALL)
_LIST = re.compile(r"\{(?:\\.|[^\\}])*\}", re.DOTALL)
_WILDCARD = re.compile(r"[*?\[]")


def value_flags(step: Helm, overrides: HelmOverrides, context: Context, stage: Stage) -> list[str]:
    repository = context.repository

    def written(name: str, text: bytes) -> Path:
        (path := context.new_folder() / name).write_bytes(text)
        return path

    paths = [stage.add(repository.locate(repository.app, name)) for name in step.values]
    if step.values_inline:
        paths.append(written("valuesInline", write_documents([step.values_inline])))
    try:
        paths += [stage.add(path) for path in values_files(overrides.values_files, repository)]
    except PodshedError as error:
        raise PodshedError(f"the parameter `values-files`: {error}") from None
    if overrides.values:
        paths.append(written("the-parameter-values", overrides.values.encode()))
    flags = list(map(values_flag, paths))
    return flags + [f"--set={assignment(name, value)}" for name, value in overrides.parameters]


def assignment(name: str, value: str) -> str:
    """Exactly one, whatever the text holds. As in Argo CD, `{a,b}` is a list, and any other comma is text."""
    if not _NAME.fullmatch(name):
        raise PodshedError(
            f"{name[:100]!r} in `helm-parameters` is not a value's path. In a key, write \\, and \\=."
        )
    if "\0" in name + value:
        raise PodshedError(f"{name[:100]!r} in `helm-parameters` holds a NUL character.")
    if not _LIST.fullmatch(value):
        value = re.sub(r"\\.|(,|^\{)", lambda found: "\\" * bool(found[1]) + found[0], value, flags=re.DOTALL)
    return f"{name}={value}"


def values_files(references: tuple[str, ...], repository: Repository) -> list[Path]:
    """A file counts once: where it is named, or else where a pattern first matches it."""
    found = [(reference, _matches(reference, repository)) for reference in references]
    named = {paths[0] for reference, paths in found if not _WILDCARD.search(reference)}
    ordered = [
        path
        for reference, paths in found
        for path in paths
        if not (_WILDCARD.search(reference) and path in named)
    ]
    return list(dict.fromkeys(ordered))


def _matches(reference: str, repository: Repository) -> list[Path]:
    if "://" in reference:
        raise PodshedError("an address is not allowed here. Copy the file into the repository.")
    base = repository.root if reference.startswith("/") else repository.app
    if base == Path("/"):
        raise PodshedError(
            f"{reference} starts at the repository's root, but the app is in no Git repository."
        )
    fixed, *_ = _WILDCARD.split(relative := os.path.normpath(reference.lstrip("/")))
    if fixed == relative:
        if not (path := repository.locate(base, relative)).is_file():
            raise PodshedError(f"{repository.name(path)} is not a file.")
        return [path]
    start = fixed[: fixed.rfind("/") + 1]
    repository.check(folder := joined(base, start))
    if paths := sorted(
        set(_expand(folder, relative.removeprefix(start).split("/"), repository)), key=lambda path: path.parts
    ):
        return paths
    raise PodshedError(f"{reference} matches no file.")


def _expand(path: Path, patterns: list[str], repository: Repository) -> Iterator[Path]:
    """Not `Path.glob`, which would list a folder behind an outward symlink."""
    repository.check(path)
    if not patterns:
        yield from [path] * path.is_file()
        return
    first, *rest = patterns
    if first == "**":
        yield from _expand(path, rest, repository)
    for child in path.iterdir() if path.is_dir() else ():
        if child.name == ".git":
            continue
        if first == "**" and not child.is_symlink():
            yield from _expand(child, patterns, repository)
        elif first != "**" and fnmatchcase(child.name, first):
            yield from _expand(child, rest, repository)


def values_flag(path: Path) -> str:
    """Helm reads this flag as CSV, so a comma in a file's name would start a second path."""
    if "\n" in str(path) or "\r" in str(path):
        raise PodshedError(f"the name of the values file {path.name!r} has a line break.")
    return '--values="' + str(path).replace('"', '""') + '"'
