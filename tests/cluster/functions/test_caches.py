"""Caches on real volumes."""

import json
import os
from functools import partial

import yaml

from tests.cluster.functions.claims import bound_claim, unbound_claim
from tests.cluster.functions.rig import at_once, fails_with, shell
from tests.cluster.harness import BUSYBOX, busybox_files, push_image, run
from tests.unit.render.apps import write

COUNTER = """#!/bin/sh
set -e
cat >/dev/null; echo "${TOKEN:-plain}" >>/cache/calls
echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {calls: $(echo $(cat /cache/calls))}}"
"""


def generator(image, *envs):
    container = {"image": image, "envs": envs, "mounts": [{"type": "volume", "src": "git", "dst": "/cache"}]}
    annotations = {"config.kubernetes.io/function": json.dumps({"container": container})}
    config = {"apiVersion": "a/v1", "kind": "Count", "metadata": {"name": "a", "annotations": annotations}}
    return json.dumps(config)


def test_a_cache_lasts_and_is_kept_apart_by_project_and_by_secret(restricted, start_broker, tmp_path):
    volume = bound_claim(restricted, "caches.example")
    image = push_image(f"{restricted.namespace}/count", busybox_files() | {"f": COUNTER}, {"Cmd": ["/f"]})
    write(
        tmp_path,
        {
            "token": "s3cret\n",
            "policy.yaml": "{}",
            "overlay/kustomization.yaml": "resources: [../plain]",
            "plain/kustomization.yaml": "generators: [count.yaml]",
            "plain/count.yaml": generator(image),
            "signed/kustomization.yaml": "generators: [count.yaml]",
            "signed/count.yaml": generator(image, "TOKEN"),
            ".git/HEAD": "",
        },
    )
    config = {
        "caches": [{"name": "git", "claim": "caches.example", "images": [image], "projects": ["a", "b"]}],
        "secrets": [{"name": "TOKEN", "file": str(tmp_path / "token"), "images": [image]}],
    }
    broker = start_broker("--spares=1", config=config)

    def render(app, project, **options):
        env = {"PODSHED_BROKER": broker.socket, "ARGOCD_APP_PROJECT_NAME": project}
        return run(
            "podshed", "render", tmp_path / app, "--policy", tmp_path / "policy.yaml", env=env, **options
        )

    def calls(app, project):
        return yaml.safe_load(render(app, project).stdout)["data"]["calls"]

    assert calls("plain", "a") == "plain"
    broker.spares(1)  # which has the folder of project a
    other, signed, refused = at_once(
        partial(calls, "plain", "b"),
        partial(calls, "signed", "a"),
        partial(render, "plain", "c", check=False),
    )
    assert (other, signed, calls("overlay", "a")) == ("plain", "s3cret", "plain plain")
    assert "the volume git, which isn't a cache granted to this image" in refused.stderr
    assert (volume / "git/project-a/calls").read_text() == "plain\nplain\n"


def test_a_claim_that_is_missing_unbound_or_unwritable_is_named(restricted, start_broker):
    bound_claim(restricted, "closed", kind="hostPath")
    volume = bound_claim(restricted, "opened", kind="hostPath")
    os.chown(volume, 0, 65534)
    volume.chmod(0o775)
    unbound_claim(restricted, "unbound")
    names = ("missing", "unbound", "closed", "opened")
    broker = start_broker(
        "--spares=0", config={"caches": [{"name": n, "claim": n, "images": [BUSYBOX]} for n in names]}
    )
    missing, unbound, closed, opened = at_once(
        *(partial(broker.docker, *shell("touch /c/x", "--user=7:8", "-v", f"{name}:/c")) for name in names)
    )
    fails_with(missing, f"needs a bound PersistentVolumeClaim missing in {restricted.namespace}", "not found")
    fails_with(unbound, "needs a bound PersistentVolumeClaim unbound")
    fails_with(closed, "its cache can't be written", "Permission denied")
    assert opened.returncode == 0, opened.stderr
    assert (volume / "opened/no-project/x").exists()
