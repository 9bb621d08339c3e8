"""The commands of docs/first-steps.md as they are written, with the wheel and the packaged chart."""

import re
import shutil

import pytest

from devtools.layout import CHART_SOURCE, CHECKOUT
from podshed import __version__
from tests.cluster.harness import BUSYBOX, node_path, run
from tests.cluster.packaging.environments import install

# The test has done what these two would, with buildah and pip.
DONE_ALREADY = 'docker() { echo "docker $*"; }; pipx() { echo "pipx $*"; }'


def load(image, name, cluster, folder):
    """As `kind load` does: no registry has the image under this name."""
    archive = folder / "image.tar"
    archive.unlink(missing_ok=True)
    name = f"docker.io/library/{name}"
    run("skopeo", "copy", "--src-tls-verify=false", f"docker://{image}", f"oci-archive:{archive}:{name}")
    images = [
        "ctr",
        f"--address={node_path('/run/containerd/containerd.sock')}",
        "--namespace=k8s.io",
        "images",
    ]
    run(*images, "import", "--no-unpack", archive)
    cluster.cleanup.callback(run, *images, "remove", name)


@pytest.mark.lengthy
def test_the_first_steps_end_with_a_clean_pod_and_its_history(installation, cluster, wheel, tmp_path):
    run("helm", "package", CHART_SOURCE, "--destination", tmp_path)
    (tmp_path / "charts").mkdir()
    run("tar", "-xf", tmp_path / f"podshed-{__version__}.tgz", "-C", tmp_path / "charts")
    shutil.copytree(CHECKOUT / "examples/first-steps", tmp_path / "examples/first-steps")
    load(installation.image, f"podshed:{__version__}", cluster, tmp_path)
    load(BUSYBOX, "busybox:1.37.0-musl", cluster, tmp_path)
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (CHECKOUT / "docs/first-steps.md").read_text())
    script = "\n".join([DONE_ALREADY, *blocks])
    variables = {"PATH": install(wheel, tmp_path / "venv")}
    cluster.cleanup.callback(run, "kubectl", "delete", "namespace", "first-steps", "--ignore-not-found")

    with installation.reinstalled_afterwards():
        run("helm", "uninstall", "podshed", "--namespace=podshed", "--wait")
        output = run("bash", "-ec", script, env=variables, cwd=tmp_path, timeout=360).stdout

    print(output)
    assert f"docker build -t podshed:{__version__} ." in output
    entered = re.search(r"(?m)^(web-\S+) +(active|completed) +admin +exec sh", output)[1]
    assert re.findall(r"(?m)^(web-\S+) +1/1 +Running", output) not in ([], [entered])
    assert re.search(r"(?s)Fate: +evicted.*admin.*/tmp/note", output)
