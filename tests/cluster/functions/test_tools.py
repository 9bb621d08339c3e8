"""The examples, under the real kustomize, kubectl and kpt, against the same images under podman."""

import os
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
import yaml

from devtools.tools import NODE_FUNCTION
from tests.cluster.functions.rig import PODMAN_CONFIG, at_once
from tests.cluster.harness import REGISTRY, busybox_files, push_image, run
from tests.unit.render.apps import write

EXAMPLES = Path(__file__).parents[3] / "examples" / "functions"
USERS = {"etc/passwd": "nobody:x:65534:65534::/:/bin/false\n"}  # podman looks `nobody` up


def node_files():
    """This machine's Node.js, as a base image with no shell."""
    node = Path(shutil.which("node")).resolve()
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", node).stdout)
    files = {"bin/node": node, **{path: Path(path).resolve() for path in libraries}}
    # Debian's build loads some of its own modules from files.
    for path in map(Path, ("acorn", "acorn-walk", "cjs-module-lexer", "minimatch", "undici")):
        if (shared := "/usr/share/nodejs" / path).exists():
            files[str(shared)] = shared.resolve()
    return files


@pytest.fixture(scope="module")
def examples(module_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    prefix = module_cluster.namespace
    for path in [*folder.glob("kustomize/*"), *folder.glob("kpt/*")]:
        path.write_text(path.read_text().replace("registry.example", f"{REGISTRY}/{prefix}"))

    files = (
        node_files()
        | USERS
        | {
            "function/index.js": folder / "images" / "set-team" / "index.js",
            "function/node_modules": NODE_FUNCTION / "node_modules",
        }
    )
    config = {"Entrypoint": ["node", "index.js"], "WorkingDir": "/function", "Env": ["PATH=/bin"]}
    images = [push_image(f"{prefix}/set-team:1", files, config)]
    for name in ("add-quota", "no-latest"):
        files = busybox_files() | USERS | {"function.sh": folder / "images" / name / "function.sh"}
        images.append(push_image(f"{prefix}/{name}:1", files, {"Entrypoint": ["/function.sh"]}))
    run("podman", "pull", "--quiet", "--tls-verify=false", *images)
    module_cluster.cleanup.callback(run, "podman", "rmi", "--force", *images, check=False)

    # kpt gives `podman version` 5 s, which a busy machine may not meet.
    podman = f'#!/bin/sh\n[ "$1" = version ] && exec echo 4\nexec {shutil.which("podman")} "$@"\n'
    write(folder / "podman", {"docker": podman, "podman": podman})
    (folder / "containers.conf").write_text(PODMAN_CONFIG)
    return folder


@pytest.fixture
def both_ways(module_cluster, examples):
    def compare(*command):
        """Runs the command on podshed and on podman, and returns podshed's result."""
        podman = {"PATH": f"{examples / 'podman'}:{os.environ['PATH']}", "KPT_FN_RUNTIME": "podman"}
        podman["CONTAINERS_CONF"] = examples / "containers.conf"
        options = {"cwd": examples, "check": False, "stdin": b""}
        ours, theirs = at_once(
            partial(run, "podshed", "fn", "run", "-n", module_cluster.namespace, "--", *command, **options),
            partial(run, *command, env=podman, **options),
        )
        assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout), (
            ours.stderr,
            theirs.stderr,
        )
        return ours

    return compare


def teams(output):
    return {item["kind"]: item["metadata"]["labels"]["team"] for item in yaml.safe_load_all(output)}


def failing_copy(examples, name):
    copy = shutil.copytree(examples / name, examples / f"failing-{name}")
    (copy / "deployment.yaml").write_text((copy / "deployment.yaml").read_text().replace(":1.4", ":latest"))
    return copy


def test_kustomize_and_kubectl_print_what_they_print_with_podman(both_ways, examples):
    failing = failing_copy(examples, "kustomize")
    (failing / "kustomization.yaml").write_text(
        "resources: [deployment.yaml]\nvalidators: [no-latest.yaml]\n"
    )
    built, by_kubectl, refused = at_once(
        partial(both_ways, "kustomize", "build", "--enable-alpha-plugins", "kustomize"),
        partial(both_ways, "kubectl", "kustomize", "--enable-alpha-plugins", "kustomize"),
        partial(both_ways, "kustomize", "build", "--enable-alpha-plugins", failing),
    )
    for done in (built, by_kubectl):
        assert teams(done.stdout) == {"Deployment": "checkout", "ResourceQuota": "checkout"}, done.stderr
    assert (refused.returncode, refused.stdout) == (1, b"")
    assert b"an image is tagged latest" in refused.stderr


@pytest.mark.may_skip("kpt is in neither Debian nor conda-forge")
@pytest.mark.skipif(not shutil.which("kpt"), reason="kpt isn't installed")
def test_kpt_renders_evaluates_and_documents_as_with_podman(both_ways, examples, module_cluster):
    images = f"{REGISTRY}/{module_cluster.namespace}"
    rendered, refused, usage = at_once(
        partial(both_ways, "kpt", "fn", "render", "kpt", "--output=unwrap"),
        partial(both_ways, "kpt", "fn", "eval", failing_copy(examples, "kpt"), "-i", f"{images}/no-latest:1"),
        partial(both_ways, "kpt", "fn", "doc", "--image", f"{images}/set-team:1"),
    )
    assert rendered.returncode == 0, rendered.stderr
    assert teams(rendered.stdout).items() >= {"Deployment": "checkout", "ResourceQuota": "checkout"}.items()
    assert refused.returncode == 1
    assert b"[error]: an image is tagged latest" in refused.stderr
    assert b"Labels every resource" in usage.stdout
