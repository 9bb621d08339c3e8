"""podshed as a user installs it: in a new environment, with only its declared dependencies."""

import json
import re
import zipfile

import pytest

from devtools.layout import CHECKOUT
from tests.cluster.functions.rig import PODMAN_CONFIG
from tests.cluster.harness import BUSYBOX, build, name_of, run, wait_until
from tests.cluster.packaging.environments import install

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


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel, source):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (path for path in (source / "src").rglob("*") if path.is_file())
    assert shipped == {str(path.relative_to(source / "src")) for path in files}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_each_command_works_outside_the_checkout(origin, wheel, source, cluster, podshed, tmp_path):
    environment, work = tmp_path / "venv", tmp_path / "work"
    path = install(wheel if origin == "wheel" else f"git+file://{source}", environment)
    assert not (environment / "bin/docker").exists()

    work.mkdir()
    for name, text in {"podshed.yaml": PIPELINE, "settings.yaml": SETTINGS, "action.yaml": ACTION}.items():
        (work / name).write_text(text)
    variables = {"PATH": path, "KUBECONFIG": cluster.kubeconfig()}

    def installed(command, stdin=""):
        return run("sh", "-c", command, stdin=stdin, env=variables, cwd=work).stdout

    [pod] = cluster.start(build.deployment("web"))
    name = name_of(pod)
    installed(f"kubectl podshed hold {name} --for 1h --reason test && kubectl exec {name} -- touch /patched")
    assert "exec touch" in installed("kubectl podshed status")
    installed(f"kubectl podshed release {name}")
    cluster.wait_evicted(pod)
    wait_until(lambda: "evicted" in installed("kubectl podshed history"))
    assert installed(f"podshed fn run -- docker run --rm -i {BUSYBOX}", stdin="echo shed") == "shed\n"
    assert "name: settings" in installed("podshed render")
    installed("podshed action run -f action.yaml")
    assert cluster.get("configmap", "settings")


def test_the_manuals_way_to_plain_manifests_needs_no_helm(argocd_image, cluster, tmp_path):
    [function] = re.findall(r"(?m)^helm\(\) .*$", (CHECKOUT / "docs/reference/install.md").read_text())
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
