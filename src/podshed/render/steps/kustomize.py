"""The `kustomize` step. The real Kustomize builds a copy, and calls functions through the stand-in."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Call, Mount
from podshed.render.context import Context, Output, Task
from podshed.render.pipeline import Kustomize
from podshed.render.repository import Stage, real
from podshed.render.resources import Resource, from_output
from podshed.render.steps.kustomizations import (
    FUNCTION_ANNOTATIONS,
    Survey,
    configs_in,
    function_spec,
    kustomization_in,
    survey,
)
from podshed.yamltext.nodes import Map, at, list_at, map_at, text_at
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

INPUT_FILE = "podshed-input.yaml"
_LISTED_IMAGE = "exec.podshed.invalid/"
_NOWHERE = f"{os.devnull}/none"
# A function could otherwise rewrite a kustomization after it has been checked.
_NO_WRITABLE_MOUNTS = r"""flag=
for word; do
  case "$flag $word" in
  "--mount "*\"*) echo "podshed: a function's mount may not hold a quote." >&2; exit 125 ;;
  "--mount "*,readonly) ;;
  "--mount "*bind*) echo "podshed: a function's mount must be read-only. Remove 'rw: true'." >&2; exit 125 ;;
  esac
  flag=$word
done"""


def plan(step: Kustomize, context: Context, images: tuple[str, ...] = ()) -> Task:
    repository = context.repository
    folder = repository.locate(repository.app, step.path)
    found = survey(folder, repository)
    if found.problems:
        raise PodshedError(found.problems[0])
    for remote in found.remotes:
        context.policy.check_remote(remote)
    stage = context.new_stage()
    for path in found.paths:
        # A laptop's folder may hold a virtual environment or the like, which Kustomize will never open.
        stage.add(path, skip_outward_links=not context.policy.confined)
    variables = _variables(_replace_exec_functions(found, stage, context), context)
    command = [context.programs.find("kustomize"), "build", str(stage.twin(real(folder)))]
    if found.plugins or found.remotes:
        command += ["--enable-alpha-plugins", "--network"]  # The broker decides who gets the network.

    def run(resources: list[Resource]) -> Output:
        if resources:
            _add_input(found, real(folder), stage, resources)
        # Kustomize reads what was checked, not the original, which its parser might read differently.
        for file, kustomization in found.kustomizations.items():
            _overwrite(stage.twin(file), write_documents([kustomization]))
        text = context.stdout_of("kustomize", context.programs.run_tool(command, variables), stage)
        source = "Kustomize's output"
        built = from_output(read_documents(text, source, context.warn), source)
        return Output(built, None if b"config.kubernetes.io/path" in text else text)

    containers = [spec for spec in found.functions if text_at(spec, "container", "image")]
    return Task(run, tuple(_call(spec, stage.twin(real(folder))) for spec in containers))


def _overwrite(path: Path, data: bytes) -> None:
    path.unlink(missing_ok=True)  # It may be a link to a file that another kustomization shares.
    path.write_bytes(data)


def _add_input(found: Survey, folder: Path, stage: Stage, resources: list[Resource]) -> None:
    file = kustomization_in(folder)
    assert file is not None
    if os.path.lexists(folder / INPUT_FILE):
        raise PodshedError(
            f"the name {INPUT_FILE} is taken for the output of earlier steps. Rename that file."
        )
    (stage.twin(folder) / INPUT_FILE).write_bytes(write_documents(resource.body for resource in resources))
    kustomization = found.kustomizations[file]
    keys = [key for key in kustomization if key.casefold() == "resources"]
    own = [entry for key in keys for entry in list_at(kustomization[key])]
    if any(text_at(kustomization[key]) or map_at(kustomization[key]) for key in keys):
        raise PodshedError("`resources` in the kustomization must be a list.")
    for key in keys:
        del kustomization[key]
    kustomization["resources"] = [INPUT_FILE, *own]


def _call(spec: Map, folder: Path) -> Call:
    """As much of the call as decides what its pod looks like."""
    mounts = tuple(
        Mount(
            None if text_at(mount, "type") == "tmpfs" else str(folder / text_at(mount, "src")),
            text_at(mount, "dst"),
            writable=text_at(mount, "rw") == "true",
        )
        for mount in list_at(spec, "container", "mounts")
    )
    network = text_at(spec, "container", "network") == "true"
    return Call(text_at(spec, "container", "image"), mounts=mounts, network=network)


def _replace_exec_functions(found: Survey, stage: Stage, context: Context) -> list[list[str]]:
    """Turns each exec function into a made-up image, and returns the commands that those stand for.

    `--enable-exec` is all or nothing, and without it Kustomize skips exec functions in silence.
    """
    commands: list[list[str]] = []
    for source in found.plugins:
        before = len(commands)
        for config in configs_in(source.documents):
            spec = function_spec(config)
            if spec is None or text_at(spec, "container", "image"):
                continue
            if not (name := text_at(spec, "exec", "path")):
                raise PodshedError(f"the function {text_at(config, 'kind')} names no container image.")
            command = context.policy.program(name)
            if at(spec, "exec", "args") or at(spec, "exec", "envs"):
                raise PodshedError(f"the exec function {name!r} may not be given `args` or `envs`.")
            metadata = map_at(config, "metadata")
            replaced = f"container: {{image: {_LISTED_IMAGE}{len(commands)}}}"
            metadata["annotations"] = map_at(metadata, "annotations") | {FUNCTION_ANNOTATIONS[0]: replaced}
            commands.append(command)
        if len(commands) > before:
            text = write_documents(configs_in(source.documents))
            if source.file:
                _overwrite(stage.twin(source.file), text)
            elif source.entry:
                source.entry[0][source.entry[1]] = text.decode()
    return commands


def _variables(commands: list[list[str]], context: Context) -> dict[str, str]:
    variables = context.runner.environment(context.programs.environment)
    # With no plugin folder, Kustomize runs no legacy plugin. With one, `kind: ../../bin/sh` would run sh.
    variables["KUSTOMIZE_PLUGIN_HOME"] = _NOWHERE
    if context.policy.confined:
        variables["XDG_CONFIG_HOME"] = _NOWHERE
    if commands or context.policy.confined:
        folder = context.scratch / f"bin-{context.new_folder().name}"  # Where no mount can reach.
        folder.mkdir()
        (folder / "docker").write_text(_docker(commands, variables["PATH"], context.policy.confined))
        (folder / "docker").chmod(0o755)
        variables["PATH"] = f"{folder}{os.pathsep}{variables['PATH']}"
    return variables


def _docker(commands: list[list[str]], path: str, confined: bool) -> str:
    """Goes in front of the stand-in, so that it also sees the functions of remote bases."""
    lines = ["#!/bin/sh", f"PATH={shlex.quote(path)}"]
    if confined:
        lines.append(_NO_WRITABLE_MOUNTS)
    lines += ["for image; do :; done", 'case "$image" in']
    lines += [f"{_LISTED_IMAGE}{index}) exec {shlex.join(each)} ;;" for index, each in enumerate(commands)]
    return "\n".join([*lines, "esac", 'exec docker "$@"', ""])
