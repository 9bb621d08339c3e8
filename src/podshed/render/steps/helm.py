"""The `helm` step. Helm gets only the flags below, so a repository can't name a post-renderer or a plugin."""

from __future__ import annotations

import re
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render import landlock
from podshed.render.context import Context, Output, Task
from podshed.render.overrides import NO_OVERRIDES, HelmOverrides
from podshed.render.pipeline import Helm
from podshed.render.resources import Resource, from_file, from_output
from podshed.render.steps.helm_dependencies import Chart, missing_dependencies, supply_dependencies
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

_SOURCE = re.compile(rb"^---\r?\n# Source: (.*?)\r?\n", re.MULTILINE)


def plan(step: Helm, context: Context, overrides: HelmOverrides = NO_OVERRIDES) -> Task:
    repository = context.repository
    stage = context.new_stage()
    local: Chart | None = None
    if step.is_remote:
        context.policy.check_remote(f"the chart {step.chart}")
    else:
        local = missing_dependencies(repository.locate(repository.app, step.chart), stage, context)
    values = [stage.add(repository.locate(repository.app, name)) for name in step.values]
    if step.values_inline:
        values.append(context.new_folder() / "valuesInline")
        values[-1].write_bytes(write_documents([step.values_inline]))
    helm = context.programs.find("helm")

    def run_helm(*arguments: str) -> bytes:
        return context.stdout_of("helm", context.programs.run_tool([helm, *arguments]), stage)

    def run(resources: list[Resource]) -> Output:
        if local:
            supply_dependencies(local, context, run_helm)
        chart = str(local.copy) if local else _remote_name(step)
        release = step.release or context.application.name
        output = run_helm("template", *_flags(step, values, context), "--", release, chart)
        return Output(resources + _resources(output, context))

    return Task(run)


def _remote_name(step: Helm) -> str:
    return f"{step.repo.rstrip('/')}/{step.chart}" if step.repo.startswith("oci://") else step.chart


def _flags(step: Helm, values: list[Path], context: Context) -> list[str]:
    application, policy = context.application, context.policy
    flags = [f"--namespace={step.namespace or application.namespace}"]
    flags += [f"--values={_as_one_value(path)}" for path in values]
    flags += [f"--api-versions={version}" for version in application.api_versions]
    optional = {
        f"--kube-version={application.kube_version}": application.kube_version,
        f"--repo={step.repo}": step.repo and not step.repo.startswith("oci://"),
        f"--version={step.version}": step.version,
        "--include-crds": step.include_crds,
        "--skip-tests": step.skip_tests,
        # A `$ref` in a chart's schema can name any file or address.
        "--skip-schema-validation": policy.confined and not landlock.can_confine(network=policy.remote),
    }
    return flags + [flag for flag, wanted in optional.items() if wanted]


def _as_one_value(path: Path) -> str:
    """Helm reads this flag as CSV, so a comma in a file's name would start a second path."""
    if "\n" in str(path) or "\r" in str(path):
        raise PodshedError(f"the name of the values file {path.name!r} has a line break.")
    return '"' + str(path).replace('"', '""') + '"'


def _resources(output: bytes, context: Context) -> list[Resource]:
    preamble, *parts = _SOURCE.split(output)
    # Helm 4 reports the download of an OCI chart on stdout.
    preamble = re.sub(rb"(?m)^(Pulled|Digest): .*\n", b"", preamble)
    resources = from_output(read_documents(preamble, "Helm's output", context.warn), "Helm's output")
    counts: dict[str, int] = {}
    for source, text in zip(parts[::2], parts[1::2], strict=True):
        path = source.decode(errors="replace")
        for resource in from_file(read_documents(text, f"the output of {path}", context.warn), path):
            resources.append(Resource(resource.body, path, counts.get(path, 0)))
            counts[path] = counts.get(path, 0) + 1
    return resources
