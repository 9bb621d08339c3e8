"""The `kustomize` step. The real Kustomize builds a copy, and calls functions through the stand-in."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Call, Mount
from podshed.render.context import Context, Output, Task
from podshed.render.pipeline import Kustomize
from podshed.render.repository import real
from podshed.render.resources import Resource, from_output
from podshed.render.steps.kustomizations import kustomization_in, survey
from podshed.render.steps.kustomize_callbacks import run_with_callbacks
from podshed.render.steps.kustomize_copies import Copies, overwrite
from podshed.render.steps.kustomize_helm import Charts
from podshed.render.steps.kustomize_images import parse_images, set_in_kustomization, set_in_resource
from podshed.render.steps.kustomize_plugins import Plugins
from podshed.yamltext.nodes import Map, list_at, map_at, text_at
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

INPUT_FILE = "podshed-input.yaml"
_NOWHERE = f"{os.devnull}/none"


def plan(step: Kustomize, context: Context, images: tuple[str, ...] = ()) -> Task:
    repository = context.repository
    folder = repository.locate(repository.app, step.path)
    found = survey(folder, repository)
    if found.problems:
        raise PodshedError(found.problems[0])
    for remote in found.remotes:
        context.policy.check_remote(remote)
    stage = context.new_stage()
    # A folder's copy lacks .git, which on a build machine may hold a login.
    in_git = [] if context.policy.confined else [path for path in found.files if ".git" in path.parts]
    for path in [*found.paths, *in_git]:
        # A laptop's folder may hold a virtual environment or the like, which Kustomize will never open.
        stage.add(path, skip_outward_links=not context.policy.confined)
    copies = Copies(repository, stage, context.new_folder())
    charts = Charts(copies, context)
    plugins = Plugins(copies, charts, context)
    for file, kustomization in found.kustomizations.items():
        try:
            plugins.rewrite(kustomization, stage.twin(file.parent))
        except PodshedError as error:
            raise PodshedError(f"{repository.name(file)}: {error}") from None
    top_file = kustomization_in(real(folder))
    assert top_file is not None
    top, copy = found.kustomizations[top_file], stage.twin(top_file.parent)
    if images:
        set_in_kustomization(parse_images(images), top)
    command = [context.programs.find("kustomize"), "build", str(copy), *_flags(context)]
    handlers = {"docker": plugins.call, "git": plugins.rewrite_clone, "helm": charts.call}

    def run(resources: list[Resource]) -> Output:
        if resources:
            _add_input(top, copy, resources)
        # Kustomize reads what was checked, not the original, which its parser might read differently.
        for file, kustomization in found.kustomizations.items():
            overwrite(stage.twin(file), write_documents([kustomization]))
        result = run_with_callbacks(command, _variables(copies, context), handlers, context)
        text = context.stdout_of("kustomize", result, stage)
        source = "Kustomize's output"
        built = from_output(read_documents(text, source, context.warn), source)
        return Output(built, None if b"config.kubernetes.io/path" in text else text)

    containers = [spec for spec in found.functions if text_at(spec, "container", "image")]
    return Task(run, tuple(_call(spec, copy) for spec in containers))


def plan_images(images: tuple[str, ...], context: Context) -> Task:
    """For an app that doesn't end with Kustomize, which would sort the resources and respell their values."""
    parsed = parse_images(images)
    return Task(
        lambda given: Output([replace(each, body=set_in_resource(parsed, each.body)) for each in given])
    )


def _flags(context: Context) -> list[str]:
    flags = ["--enable-alpha-plugins", "--network"]  # The broker decides who gets the network.
    if context.policy.enable_helm:
        application = context.application
        flags += ["--enable-helm", *(f"--helm-api-versions={each}" for each in application.api_versions)]
        flags += [f"--helm-kube-version={application.kube_version}"] if application.kube_version else []
    return flags


def _variables(copies: Copies, context: Context) -> dict[str, str]:
    variables = context.runner.environment(context.programs.environment)
    variables["TMPDIR"] = str(copies.temporary)
    # With no plugin folder, Kustomize runs no legacy plugin. With one, `kind: ../../bin/sh` would run sh.
    variables["KUSTOMIZE_PLUGIN_HOME"] = _NOWHERE
    if context.policy.confined:
        variables["XDG_CONFIG_HOME"] = _NOWHERE
    return variables


def _add_input(kustomization: Map, folder: Path, resources: list[Resource]) -> None:
    if os.path.lexists(folder / INPUT_FILE):
        raise PodshedError(
            f"the name {INPUT_FILE} is taken for the output of earlier steps. Rename that file."
        )
    (folder / INPUT_FILE).write_bytes(write_documents(resource.body for resource in resources))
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
