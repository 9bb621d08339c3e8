"""What `status` shows of a session's changes."""

import json
from pathlib import PurePosixPath

import pytest

from tests.cluster.eviction.steps import name
from tests.cluster.harness import build, busybox_files, push_image, wait_until
from tests.cluster.plugin.driving import plugin
from tests.cluster.witness.steps import RESTRICTED, start, status, wait_changes, wait_watched, witnesses

VOLUMES = {
    "/scratch one": {"emptyDir": {}},
    "/var/run/memory": {"emptyDir": {"medium": "Memory"}},
    "/scratch one/disk [a]": {"hostPath": {"type": "DirectoryOrCreate"}},
}


def test_status_names_changed_files_and_leftovers_and_walks_no_persistent_volume(cluster):
    image = push_image(
        "witnessed:linked", {**busybox_files(), "run": None, "var/run": PurePosixPath("/run")}, {}
    )
    volumes = [{"name": f"v{n}", **source} for n, source in enumerate(VOLUMES.values())]
    volumes[-1]["hostPath"]["path"] = f"/run/{cluster.namespace}"
    mounts = [{"name": f"v{n}", "mountPath": path} for n, path in enumerate(VOLUMES)]
    script = f"touch /tmp/before; sleep 1; touch /tmp/ready; {build.IDLE}"
    started = {"exec": {"command": ["find", "/tmp/ready"]}, "periodSeconds": 1}
    main = build.container("main", script, image=image, volumeMounts=mounts, startupProbe=started)
    pod = start(cluster, main, build.spec(volumes=volumes))
    with cluster.open_session(pod) as shell:
        wait_watched(cluster, pod)
        [meanwhile] = status(cluster, pod)["changes"]
        shell.send("echo hunter2 | tee /tmp/made '/scratch one/a' /var/run/memory/b /scratch*/disk*/c")
        shell.send("touch -d 2001-01-01 /tmp/backdated; rm /bin/vi")
        shell.send("TOKEN=hunter2 tail -F /tmp/made /hunter2 >/dev/null 2>&1 </dev/null &")
    changes = wait_changes(cluster, pod)

    assert (meanwhile["files"], meanwhile["processes"]) == (None, None)
    assert "reports once the last" in meanwhile["notKnown"]
    wanted = {"/bin/", "/run/memory/b", "/scratch one/a", "/tmp/backdated", "/tmp/made"}
    assert set(changes["files"]) - {"/tmp/ready"} == wanted
    assert (changes["processes"], changes["notKnown"]) == (["tail"], None)
    assert "hunter2" not in json.dumps(cluster.get("pod", pod))
    shown = plugin(cluster, "status", name(pod)).stdout
    assert all(words in shown for words in (*wanted, "Left running:   tail", "deleted files"))


def test_odd_names_stay_text_and_a_long_list_ends_with_a_count(cluster):
    odd, many = start(cluster, name="odd"), start(cluster, name="many")
    script = r"""cd /tmp; sleep 1; touch "$(printf 'a\nf\033[2J\377%%41 é')" '[red]' '$(id)' whole"""
    cluster.exec(odd, "sh", "-c", script)
    cluster.exec(many, "sh", "-c", "mkdir /tmp/d; cd /tmp/d; seq 3000 | xargs touch")

    names = {"/tmp/a\nf\x1b[2J\\xff%41 é", "/tmp/[red]", "/tmp/$(id)", "/tmp/whole"}
    assert {each for each in wait_changes(cluster, odd)["files"] if each.startswith("/tmp")} == names
    shown = plugin(cluster, "status", "odd").stdout
    assert r"/tmp/a\nf\x1b[2J\xff%41 é" in shown
    assert "\x1b" not in shown
    changes = wait_changes(cluster, many)
    assert 3000 <= len(changes["files"]) + changes["moreFiles"] < 3010
    assert f"and {changes['moreFiles']} more" in plugin(cluster, "status", "many").stdout


def test_a_walk_that_reaches_its_limit_says_so(cluster):
    mounts, volumes = [{"name": "v", "mountPath": "/v"}], [{"name": "v", "emptyDir": {"medium": "Memory"}}]
    script = f"cd /v; seq 101000 | xargs touch; touch /tmp/ready; {build.IDLE}"
    ready = {"exec": {"command": ["find", "/tmp/ready"]}, "periodSeconds": 1}
    main = build.container("main", script, volumeMounts=mounts, readinessProbe=ready)
    pod = start(cluster, main, build.spec(volumes=volumes))
    cluster.exec(pod, "true")
    wait_until(lambda: witnesses(cluster, pod))

    def doubt():
        [changes] = status(cluster, pod)["changes"]
        assert "reports once" not in changes["notKnown"]
        return changes["notKnown"]

    assert wait_until(doubt, interval=2) in (
        "the container has more files than a witness looks at",
        "the witness did not finish its look at the files",  # on a starved machine
    )


@pytest.mark.parametrize(
    ("image_user", "context", "count"),
    [("1234", {}, 2), ("65532", {}, 1), ("", {"runAsUser": 1000, "runAsGroup": 2000}, 1)],
    ids=["the image's user", "the usual nonroot", "the spec's user"],
)
def test_it_works_in_a_small_restricted_pod_whose_image_has_no_tools(cluster, image_user, context, count):
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/enforce=restricted")
    program = busybox_files()["bin/busybox"]
    files = {"app/sleep": program, "app/touch": PurePosixPath("sleep"), "tmp": None}
    files["etc/passwd"] = "nonroot:x:65532:65532::/:\n"
    image = push_image(f"witnessed:bare{image_user}", files, {"User": image_user})
    fields = {"securityContext": RESTRICTED | context, "resources": {"limits": {"memory": "32Mi"}}}
    pod = start(cluster, build.container("main", image=image, command=["/app/sleep", "9999"], **fields))
    cluster.exec(pod, "/app/touch", "/tmp/made")
    assert "/tmp/made" in wait_changes(cluster, pod)["files"]
    assert len(witnesses(cluster, pod)) == count
    assert cluster.get("pod", pod)["status"]["containerStatuses"][0]["restartCount"] == 0


def test_files_that_it_may_not_open_are_not_known(cluster):
    pod = start(cluster, build.container("main", securityContext={"privileged": True}))
    cluster.exec(pod, "touch", "/tmp/made")
    changes = wait_changes(cluster, pod)
    assert (changes["files"], changes["notKnown"]) == (
        None,
        "the witness could not open the container's files",
    )
    assert "Files:          not known" in plugin(cluster, "status", name(pod)).stdout
