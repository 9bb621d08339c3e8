"""The `helm` step. Helm gets only the flags below, so a repository can't name a post-renderer or a plugin."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import partial

from podshed.errors import PodshedError
from podshed.render.context import Context, Output, Task
from podshed.render.helm.chart import Prepared, prepare, prepare_remote, skips_schema_validation
from podshed.render.helm.downloads import Downloader
from podshed.render.helm.source import without_passwords
from podshed.render.helm.values import value_flags
from podshed.render.overrides import NO_OVERRIDES, HelmOverrides
from podshed.render.pipeline import IN_NAMED_REPOSITORY, Helm
from podshed.render.resource_list import tail
from podshed.render.resources import Resource, from_file
from podshed.yamltext.reader import read_documents

_SOURCE = re.compile(rb"^---\r?\n# Source: (.*?)\r?\n", re.MULTILINE)


def plan(step: Helm, context: Context, overrides: HelmOverrides = NO_OVERRIDES) -> Task:
    stage = context.new_stage()
    find_chart = _chart(step, context)
    flags = _flags(step, context) + value_flags(step, overrides, context, stage)
    helm = context.programs.find("helm")

    def run(resources: list[Resource]) -> Output:
        chart = find_chart()(flags)
        command = [helm, "template", *flags, "--", step.release or context.application.name, str(chart)]
        output = context.stdout_of("helm", context.programs.run_tool(command), stage)
        return Output(resources + _resources(output, context))

    return Task(run)


def _chart(step: Helm, context: Context) -> Callable[[], Prepared]:
    repository, repo, name = context.repository, step.repo, step.chart
    if not step.is_remote:
        # As in Helm, a folder of that name comes first.
        named = IN_NAMED_REPOSITORY.fullmatch(name)
        if named and not os.path.lexists(repository.app / name) and named[1] in Downloader(context).aliases:
            repo, name = f"@{named[1]}", named[2]
        else:
            path = repository.locate(repository.app, name)
            if step.version:
                raise PodshedError("`version` is for a remote chart. Add `repo`, or remove `version`.")
            prepared = prepare(context, path)
            return lambda: prepared
    context.policy.check_remote(f"the chart {without_passwords(step.chart)}")
    return partial(prepare_remote, context, repo=repo, name=name, version=step.version)


def _flags(step: Helm, context: Context) -> list[str]:
    application = context.application
    flags = [f"--namespace={step.namespace or application.namespace}"]
    flags += [f"--api-versions={version}" for version in application.api_versions]
    optional = {
        f"--kube-version={application.kube_version}": application.kube_version,
        "--include-crds": step.include_crds,
        "--skip-tests": step.skip_tests,
        "--skip-schema-validation": skips_schema_validation(context),
    }
    return flags + [flag for flag, wanted in optional.items() if wanted]


def _resources(output: bytes, context: Context) -> list[Resource]:
    # Every manifest follows the name of its source, so what comes before the first is Helm's own talk.
    notices, *parts = _SOURCE.split(output)
    if notices.strip():
        context.warn(tail(notices))
    resources = []
    counts: dict[str, int] = {}
    for source, text in zip(parts[::2], parts[1::2], strict=True):
        path = source.decode(errors="replace")
        for resource in from_file(read_documents(text, f"the output of {path}", context.warn), path):
            resources.append(Resource(resource.body, path, counts.get(path, 0)))
            counts[path] = counts.get(path, 0) + 1
    return resources
