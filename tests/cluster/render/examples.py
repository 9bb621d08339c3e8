"""The shipped examples, pointed at the local registry."""

from tests.cluster.harness import BUSYBOX, busybox_files, push_image
from tests.unit.render.apps import PROJECT

EXAMPLES = PROJECT / "examples/render"
APPS = ("helm-function-kustomize", "kustomization-with-function/production")


def push_set_team():
    files = {**busybox_files(), "set-team": EXAMPLES / "set-team/set-team"}
    return push_image("render/set-team:1", files, {"Entrypoint": ["/set-team"]})


def push_script(name, script):
    config = {"Entrypoint": ["/bin/sh", "-c", script], "Env": ["PATH=/bin"]}
    return push_image(f"render/{name}:1", busybox_files(), config)


def example_files(image):
    return {
        str(path.relative_to(EXAMPLES)): path.read_text()
        .replace("registry.example/set-team:1", image)
        .replace("busybox:1.37-musl", BUSYBOX)
        for path in EXAMPLES.rglob("*.yaml")
    }
