import json

from podshed import __version__
from tests.cluster.harness import build, run

LOCKED = {"runAsNonRoot": True, "readOnlyRootFilesystem": True}


def idle_in(cluster, image):
    [pod] = cluster.start(build.pod("image", build.container("main", image=image, securityContext=LOCKED)))
    return lambda script: cluster.exec(pod, "sh", "-ec", script).stdout.split()


def test_the_image_runs_compiled_as_a_plain_user_on_a_read_only_root(cluster, podshed_image):
    config = json.loads(
        run("skopeo", "inspect", "--config", "--tls-verify=false", f"docker://{podshed_image}").stdout
    )
    assert config["config"]["Entrypoint"] == ["podshed"]

    shell = idle_in(cluster, podshed_image)
    imports = "import os, wave, yarl, podshed.cli.main as main"
    compiled = f"{imports}; print(all(os.path.exists(each.__cached__) for each in (wave, yarl, main)))"
    script = f"/usr/local/libexec/podshed/busybox id -u; podshed --version; python3 -c '{compiled}'"
    assert shell(script) == ["65532", "podshed", __version__, "True"]


def test_the_argocd_image_adds_its_tools_and_runs_as_argo_cds_user(cluster, argocd_image):
    shell = idle_in(cluster, argocd_image)
    output = shell("id -u; git --version; podshed --version; helm version --short; kustomize version")
    assert output[:3] == ["999", "git", "version"]
    assert __version__ in output
