import json
import os
from pathlib import Path

from devtools.layout import CHECKOUT
from tests.cluster.harness import audit_log, build, busybox_files, name_of, push_image, run, wait_until


def test_a_pushed_image_runs_and_a_session_in_it_reaches_the_audit_log(cluster):
    image = push_image(cluster.namespace, {**busybox_files(), "greeting": "hello\n"}, {"Env": ["PATH=/bin"]})
    [pod] = cluster.start(build.pod("web", build.container("main", image=image)))
    cluster.allow_exec("oncall")

    with cluster.open_session(pod, user="oncall") as session:
        assert session.send("cat /greeting") == "hello\n"

    [end] = wait_until(
        lambda: [e for e in audit_log(cluster.namespace, "exec") if e["stage"] == "ResponseComplete"]
    )
    assert (end["objectRef"]["name"], end["impersonatedUser"]["username"]) == (name_of(pod), "oncall")


def test_an_accounts_kubeconfig_has_only_that_accounts_rights(cluster):
    as_reader = {"KUBECONFIG": cluster.kubeconfig("reader")}
    assert "forbidden" in run("kubectl", "get", "pods", env=as_reader, check=False).stderr
    cluster.allow(f"system:serviceaccount:{cluster.namespace}:reader", ["list"], ["pods"])
    assert cluster.namespace in run("kubectl", "get", "pods", env=as_reader).stderr


def test_the_cluster_has_no_route_out():
    routes = json.loads(run("ip", "-json", "route").stdout)
    # podman may add a bridge of its own, so don't expect an exact list.
    assert "10.244.0.0/22" in [route["dst"] for route in routes]
    assert [route for route in routes if route["dst"] == "default" or "gateway" in route] == []


def test_dev_run_keeps_the_callers_folder_stdin_and_exit_code(tmp_path):
    script = (
        "pwd; cat; for p in kubectl helm kustomize skopeo podshed; do command -v $p >/dev/null || exit; done"
    )
    bare = {"PATH": f"{Path(os.path.realpath(CHECKOUT / '.venv/bin/python')).parent}:/usr/bin:/bin"}
    done = run(
        *(CHECKOUT / "dev", "run", "sh", "-c", f"{script}; exit 7"),
        stdin="typed\n",
        cwd=tmp_path,
        env=bare,
        check=False,
    )
    assert (done.returncode, done.stdout) == (7, f"{tmp_path}\ntyped\n")
