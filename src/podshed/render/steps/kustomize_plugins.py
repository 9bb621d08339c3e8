"""Rewrites Kustomize's copies, so that each exec function and each chart passes the policy.

`--enable-exec` is all or nothing, and without it Kustomize skips exec functions in silence. So each becomes a
made-up image, for which Kustomize's `docker` calls back.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from textwrap import indent
from uuid import uuid4

from podshed.errors import PodshedError
from podshed.render.context import Context
from podshed.render.repository import joined, real
from podshed.render.steps.kustomizations import (
    CHART_GENERATOR,
    FUNCTION_ANNOTATIONS,
    PLUGIN_KEYS,
    configs_in,
    function_spec,
    is_inline,
    is_remote,
    kustomization_in,
    read_kustomization,
    values_of,
)
from podshed.render.steps.kustomize_callbacks import OWN_IMAGE
from podshed.render.steps.kustomize_copies import Copies, overwrite
from podshed.render.steps.kustomize_exec import exec_function
from podshed.render.steps.kustomize_helm import Charts
from podshed.yamltext.nodes import Map, Node, list_at, map_at, text_at
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

_ANNOTATION = FUNCTION_ANNOTATIONS[0]
_OWN_VERSION = "render.podshed.invalid/v1"

_Function = Callable[[Path, bytes], bytes]


class Plugins:
    def __init__(self, copies: Copies, charts: Charts, context: Context) -> None:
        self._copies = copies
        self._charts = charts
        self._context = context
        self._functions: dict[str, _Function] = {}
        self._done: set[Path] = set()
        self._refused: dict[Path, Path] = {}
        # Kustomize's parser might find a chart where ours finds none, unless it reads what ours wrote.
        self._writes_all = context.policy.confined and context.policy.enable_helm

    def call(self, arguments: list[str], folder: Path, stdin: bytes) -> bytes:
        """Stands for `docker run` with a made-up image."""
        [image] = arguments
        if image not in self._functions:
            raise PodshedError(f"there is no image {image}.")
        return self._functions[image](folder, stdin)

    def rewrite(self, kustomization: Map, folder: Path) -> bool:
        """Changes the plugins' files in the copy, and says whether the kustomization has changed too."""
        self._charts.admit_listed(kustomization, folder)
        changed = False
        for entries in map(list_at, values_of(kustomization, *PLUGIN_KEYS)):
            for index, entry in enumerate(map(text_at, entries)):
                if (rewritten := self._entry(entry, folder)) != entry:
                    entries[index], changed = rewritten, True
        return changed

    def rewrite_clone(self, _: list[str], clone: Path, __: bytes) -> bytes:
        """Follows each `git checkout`. Which of the clone's folders Kustomize wants isn't known here."""
        boundary = self._copies.boundary(clone)
        # What was missing may have come with a submodule.
        for file in [file for file in self._refused if file.is_relative_to(clone)]:
            self._refused.pop(file).replace(file)
        found = [kustomization_in(Path(folder)) for folder, _, _ in os.walk(clone)]
        rewritten: dict[Path, Map] = {}
        problems: dict[Path, Map] = {}
        for file in [file for file in found if file and file not in self._done]:
            kustomization: Map = {}
            try:
                kustomization = read_kustomization(file, boundary)
                if self.rewrite(kustomization, file.parent) or self._writes_all:
                    rewritten[file] = kustomization
                self._done.add(file)
            except PodshedError as error:
                refusal = self._refusal(f"{boundary.name(file)} of a remote base: {error}")
                problems[file] = {"kind": text_at(kustomization, "kind"), "generators": [refusal]}
        # Only now, because one kustomization may be a link to another.
        for file in problems:
            self._refused[file] = file.replace(file.with_name(f".podshed-{uuid4()}"))
        for file, kustomization in (rewritten | problems).items():
            overwrite(file, write_documents([kustomization]))
        return b""

    def _entry(self, entry: str, folder: Path) -> str:
        boundary = self._copies.boundary(folder)
        if is_inline(entry):
            documents = read_documents(entry, "an inline plugin")
            return (self._rewritten(documents, folder) or entry.encode()).decode()
        if is_remote(entry) and not os.path.isfile(joined(folder, entry)):  # noqa: PTH113 - Long names raise.
            return self._inspected(entry, folder)
        path = boundary.locate(folder, entry)
        if path.is_dir():
            return self._inspected(f"../{entry}", folder)
        documents = read_documents(boundary.read(path), boundary.name(path))
        if text := self._rewritten(documents, folder):
            overwrite(real(path), text)
        return entry

    def _rewritten(self, documents: list[Node], folder: Path) -> bytes | None:
        configs = list(configs_in(documents))
        changed = [self._config(config, folder) for config in configs]
        return write_documents(configs) if any(changed) or self._writes_all else None

    def _config(self, config: Map, folder: Path) -> bool:
        if text_at(config, "apiVersion").removeprefix("/") == "builtin":
            if text_at(config, "kind") == CHART_GENERATOR:
                self._charts.admit(config, config, folder)
            return False
        spec = function_spec(config)
        if spec is None or text_at(spec, "container", "image"):
            return False
        function = exec_function(spec, text_at(config, "kind"), self._context)
        metadata = map_at(config, "metadata")
        annotations = map_at(metadata, "annotations")

        def run(folder: Path, stdin: bytes) -> bytes:
            stdin = _restored(stdin, made_up, text_at(annotations, _ANNOTATION))
            return function.run(folder, stdin, self._copies, self._context)

        made_up = self._register(run)
        metadata["annotations"] = annotations | {_ANNOTATION: made_up}
        return True

    def _inspected(self, entry: str, folder: Path) -> str:
        """A folder that builds `entry`, and shows us the plugins' configs after every patch."""

        def inspect(_: Path, stdin: bytes) -> bytes:
            [resources] = read_documents(stdin, "the configs of plugins")
            # With no items to send, Kustomize sends the function's own config.
            configs = [each for each in configs_in([resources]) if each.get("apiVersion") != _OWN_VERSION]
            for config in configs:
                self._config(config, folder)
            return write_documents([map_at(resources) | {"items": [*configs]}])

        wrapper = Path(tempfile.mkdtemp(prefix=".podshed-", dir=folder)) / "kustomization.yaml"
        wrapper.write_bytes(
            write_documents([{"resources": [entry], "transformers": [self._inline(inspect)]}])
        )
        self._done.add(wrapper)
        return wrapper.parent.name

    def _refusal(self, message: str) -> str:
        """A generator that ends the render, should Kustomize ever come to it."""

        def refuse(_: Path, __: bytes) -> bytes:
            raise PodshedError(message)

        return self._inline(refuse)

    def _inline(self, function: _Function) -> str:
        metadata = {"name": "podshed", "annotations": {_ANNOTATION: self._register(function)}}
        return json.dumps({"apiVersion": _OWN_VERSION, "kind": "Callback", "metadata": metadata})

    def _register(self, function: _Function) -> str:
        """Returns the annotation that calls it. That has no spaces, so Kustomize keeps it on one line."""
        image = f"{OWN_IMAGE}{len(self._functions)}"
        self._functions[image] = function
        return json.dumps({"container": {"image": image}}, separators=(",", ":"))


def _restored(stdin: bytes, made_up: str, written: str) -> bytes:
    """A function's input with its own annotation again, and every other byte as Kustomize sent it."""
    line = re.compile(rf"^( +){re.escape(f'{_ANNOTATION}: {made_up!r}')}\n".encode(), re.MULTILINE)
    if "\n" in written or not written.isprintable():
        own = write_documents([{_ANNOTATION: written}]).decode()
    else:
        own = "{}: '{}'\n".format(_ANNOTATION, written.replace("'", "''"))
    return line.sub(lambda found: indent(own, found[1].decode()).encode() if written else b"", stdin)
