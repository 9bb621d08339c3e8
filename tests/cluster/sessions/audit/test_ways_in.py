"""Attach, cp and debug leave a mark. A dry run, a port-forward, logs and Velero's hooks leave none."""

import json
import re
import urllib.request

import pytest

from tests.cluster.harness import BUSYBOX, annotations, build, is_ready, labels, sessions, wait_until
from tests.cluster.harness.commands import Session
from tests.cluster.sessions.audit.steps import attach, attachable, recorded, time, wait_for_end

pytestmark = pytest.mark.usefixtures("module_podshed")
SERVE = "echo serving; mkdir /www; echo hello >/www/index.html; exec httpd -f -p 8000 -h /www"


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply(
        build.pod("entered", attachable()),
        build.pod("debugged"),
        build.pod("watched", build.container("main", SERVE, readinessProbe={"tcpSocket": {"port": 8000}})),
    )
    return module_cluster


def described(cluster, pod):
    return [(s["user"], s["kind"], s["container"], s["program"]) for s in recorded(cluster, pod).values()]


def test_attach_and_cp_are_sessions(cluster, tmp_path):
    cluster.ready_pods("entered")
    with attach(cluster, "entered") as stream:
        assert described(cluster, "entered") == [("admin", "attach", "main", "")]
        assert labels(cluster.get("pod", "entered"))["podshed.dev/session"] == "active"
        stream.kill()
    cluster.kubectl("cp", "entered:/etc/hosts", tmp_path / "hosts")
    assert described(cluster, "entered")[1:] == [("admin", "exec", "main", "tar")]
    cluster.kubectl("cp", tmp_path / "hosts", "entered:/uploaded")
    assert [program for *_, program in described(cluster, "entered")[2:]] == ["test", "tar"]


def test_a_debug_container_is_one_session_that_ends_with_the_container(cluster):
    [pod] = cluster.ready_pods("debugged")
    wait = "until [ -e /proc/1/root/leave ]; do sleep 0.2; done"
    flags = (f"--image={BUSYBOX}", "--container=probe", "--target=main", "--profile=general", "-v=6")
    log = cluster.kubectl("debug", "debugged", *flags, "--", "sh", "-c", wait).stderr
    assert len(re.findall("PATCH", log)) == 1, "kubectl met a conflict"
    assert described(cluster, pod) == [("admin", "debug", "probe", "sh")]
    [session_id] = recorded(cluster, pod)

    def state():
        statuses = cluster.get("pod", pod)["status"].get("ephemeralContainerStatuses", [])
        return next((status["state"] for status in statuses if status["name"] == "probe"), {})

    wait_until(lambda: "running" in state())
    assert "ended" not in recorded(cluster, pod)[session_id]
    cluster.exec(pod, "touch", "/leave")
    finished = wait_until(lambda: state().get("terminated"))["finishedAt"]
    session = wait_for_end(cluster, pod, session_id, "container")
    assert time(session["ended"]) == max(time(finished), time(session["started"]))


def test_marks_that_were_copied_are_no_sessions_of_the_copy(cluster):
    [original] = cluster.start(build.pod("original"))
    cluster.exec(original, "true")
    # An older kubectl has neither flag. It copies annotations, but not the label that the evicter watches.
    has_flags = "--keep-labels" in cluster.kubectl("debug", "--help").stdout
    keep = ("--keep-labels", "--keep-annotations") if has_flags else ()
    cluster.kubectl(
        "debug", "original", "--copy-to=copy", "--profile=general", f"--set-image=main={BUSYBOX}", *keep
    )

    def discarded():
        copy = cluster.get("pod", "copy")
        assert "podshed.dev/session" not in labels(copy)
        assert not (has_flags and [key for key in annotations(copy) if "podshed.dev/" in key])
        return is_ready(copy)

    wait_until(discarded)
    assert len(recorded(cluster, original)) == 1
    cluster.exec("copy", "true")
    copy = cluster.get("pod", "copy")
    assert [session["podUID"] for session in sessions(copy).values()] == [copy["metadata"]["uid"]]


def test_a_dry_run_logs_a_port_forward_and_velero_leave_no_mark(cluster):
    [before] = cluster.ready_pods("watched")
    debugged = {
        **before,
        "metadata": {"name": "watched"},
        "spec": {**before["spec"], "ephemeralContainers": [{"name": "probe", "image": BUSYBOX}]},
    }
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/watched/ephemeralcontainers?dryRun=All"
    answer = cluster.kubectl("replace", "--raw", path, "--filename=-", stdin=json.dumps(debugged)).stdout
    assert json.loads(answer)["spec"]["ephemeralContainers"]
    assert cluster.kubectl("logs", "watched").stdout == "serving\n"

    forward = Session(cluster.command("port-forward", "watched", ":8000"))
    cluster.cleanup.callback(forward.kill)
    address = wait_until(lambda: re.search(r"127\.0\.0\.1:\d+", forward.output))[0]
    with urllib.request.urlopen(f"http://{address}", timeout=60) as page:
        assert page.read() == b"hello\n"
    forward.kill()

    velero = "system:serviceaccount:velero:velero"
    cluster.allow_exec(velero)
    cluster.exec("watched", "sync", user=velero)

    after = cluster.get("pod", "watched")
    assert (labels(after), annotations(after)) == (labels(before), annotations(before))
    assert "ephemeralContainers" not in after["spec"]
