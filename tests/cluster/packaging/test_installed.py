"""podshed as a user installs it: in a new environment, with only its declared dependencies."""

import json
import re
import shutil
import sys
import zipfile

import pytest

from devtools import image
from devtools.layout import CHECKOUT
from tests.cluster.functions.rig import PODMAN_CONFIG
from tests.cluster.harness import BUSYBOX, build, run

PIPELINE = """\
apiVersion: podshed.dev/v1alpha1
kind: Pipeline
steps:
  - resources: [settings.yaml]
"""
SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
ACTION = f"""\
apiVersion: podshed.dev/v1alpha1
kind: ResourceAction
metadata: {{name: configure}}
spec:
  serviceAccountName: default
  action: create
  manifest: {json.dumps(SETTINGS)}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree, as a git repository of its own."""
    folder = tmp_path_factory.mktemp("source") / "podshed"
    shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Snapshot"]):
        run(*git, *arguments)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from the source distribution, so that is tried too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel, source):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (path for path in (source / "src").rglob("*") if path.is_file())
    assert shipped == {str(path.relative_to(source / "src")) for path in files}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_each_command_works_outside_the_checkout(origin, wheel, source, cluster, podshed, tmp_path):
    environment, work = tmp_path / "venv", tmp_path / "work"
    run("/usr/bin/python3", "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment, "install", "--no-index", "--no-compile"]
    run(*pip, "--find-links", image.download_wheels(), wheel if origin == "wheel" else f"git+file://{source}")
    assert not (environment / "bin/docker").exists()

    work.mkdir()
    for name, text in {"podshed.yaml": PIPELINE, "settings.yaml": SETTINGS, "action.yaml": ACTION}.items():
        (work / name).write_text(text)
    variables = {
        "PATH": f"{environment}/bin:{shutil.which('kubectl').rpartition('/')[0]}:/usr/bin:/bin",
        "KUBECONFIG": cluster.kubeconfig(),
    }

    def installed(command, stdin=""):
        return run("sh", "-c", command, stdin=stdin, env=variables, cwd=work).stdout

    taint = build.labelled({"podshed.dev/taint": "mark"})
    cluster.apply(build.pod("suspect", build.unscheduled(), taint))
    assert "suspect" in installed("kubectl podshed status")
    assert installed(f"podshed fn run -- docker run --rm -i {BUSYBOX}", stdin="echo shed") == "shed\n"
    assert "name: settings" in installed("podshed render")
    installed("podshed action run -f action.yaml")
    assert cluster.get("configmap", "settings")


def test_the_manuals_way_to_plain_manifests_needs_no_helm(argocd_image, cluster, tmp_path):
    [function] = re.findall(r"(?m)^helm\(\) .*$", (CHECKOUT / "docs/install.md").read_text())
    (tmp_path / "containers.conf").write_text(PODMAN_CONFIG)
    run("podman", "pull", "--quiet", "--tls-verify=false", argocd_image)
    cluster.cleanup.callback(run, "podman", "rmi", "--force", argocd_image)
    function = function.replace("docker run", "podman run --network=none").replace(
        "podshed-argocd", argocd_image
    )
    template = "helm template podshed charts/podshed --namespace podshed --set image.repository=example"
    options = {"cwd": CHECKOUT, "env": {"CONTAINERS_CONF": tmp_path / "containers.conf"}}
    in_container = run("sh", "-c", f"{function}; {template}", **options).stdout
    assert "kind: ValidatingWebhookConfiguration" in in_container
    assert in_container == run("sh", "-c", template, **options).stdout
