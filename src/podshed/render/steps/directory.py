"""A folder of manifests, read as Argo CD reads a source of the type Directory."""

from __future__ import annotations

from pathlib import Path

from podshed.errors import PodshedError
from podshed.inputs.text import text_of
from podshed.render.context import Context, Output, Task
from podshed.render.pipeline import PIPELINE_FILE
from podshed.render.resources import Resource, from_file
from podshed.render.steps.files import MANIFEST_SUFFIXES
from podshed.yamltext.nodes import text_at
from podshed.yamltext.reader import read_documents

_SKIP_MARKER = "+argocd:skip-file-rendering"
_MANIFEST_WORDS = ("apiVersion:", "kind:", "metadata:")
_BUILD_FILES = {
    ("podshed.dev", "Pipeline"): PIPELINE_FILE,
    ("kustomize.config.k8s.io", "Kustomization"): "kustomization.yaml",
    ("kpt.dev", "Kptfile"): "Kptfile",
}


def plan(context: Context) -> Task:
    app = context.repository.app
    files = [path for path in sorted(app.iterdir()) if path.is_file()]
    if jsonnet := [path.name for path in files if path.name.endswith(".jsonnet")]:
        raise PodshedError(
            f"{jsonnet[0]} is Jsonnet, which podshed doesn't render. Leave this app to Argo CD."
        )
    found = [each for path in files if path.name.endswith(MANIFEST_SUFFIXES) for each in _read(path, context)]
    if not found and not context.application.parameters.functions:
        raise PodshedError(
            f"there is no {PIPELINE_FILE}, kustomization.yaml or Kptfile in {app.name or app}, "
            "and no Chart.yaml or manifest. Subfolders are read only by a `resources` step."
        )
    return Task(lambda resources: Output(resources + found))


def _read(file: Path, context: Context) -> list[Resource]:
    """Other YAML, such as a linter's settings, is passed over. A damaged manifest is not."""
    data = context.repository.read(file)
    text = text_of(data)
    if _SKIP_MARKER in text:
        return []
    documents = []
    try:
        documents = read_documents(data, file.name, context.warn)
        resources = from_file(documents, file.name)
    except PodshedError as error:
        words = sum(word in text for word in _MANIFEST_WORDS)
        if file.suffix == ".json" or words == 3 or any(text_at(each, "kind") for each in documents):
            raise
        if words:
            context.warn(f"left out, as Argo CD leaves it out: {error}")
        return []
    for resource in resources:
        group = text_at(resource.body, "apiVersion").partition("/")[0]
        if name := _BUILD_FILES.get((group, text_at(resource.body, "kind"))):
            raise PodshedError(f"{file.name} says how to build an app, so it must be called {name}.")
    return resources
