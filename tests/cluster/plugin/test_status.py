"""status and completion, and the ways in which kubectl's users say where and who they are."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import yaml

from tests.cluster.harness import build, run, wait_until
from tests.cluster.harness.commands import Session, environment
from tests.cluster.plugin.driving import plugin, reports

HOSTILE = "[red]x\x1b]0;title\x07\x9b2J\nfake line"


def tainted(name, value="mark", reason="CVE-1"):
    marks = build.labelled({"podshed.dev/taint": value}), build.annotated({"podshed.dev/reason": reason})
    return build.pod(name, build.unscheduled(), *marks)


def in_a_terminal(*command, env):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdout=theirs, env=environment({"TERM": "xterm", **env})):
        os.close(theirs)
        output = b""
        with suppress(OSError):  # how Linux reports the end
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return output.decode()


def test_somebody_who_may_only_list_pods_sees_who_is_in_them_and_what_comes_next(cluster, podshed):
    cluster.apply(
        tainted("kept", "evict", HOSTILE),
        build.pod("clean", build.unscheduled()),
        build.pod("sound", build.unscheduled(), build.labelled({"podshed.dev/keystone": "main"})),
        build.pod("typo", build.unscheduled(), build.labelled({"podshed.dev/keystone": "gaurd"})),
    )
    # A label that comes after the pod's creation is one that the webhook never saw.
    late = build.pod(
        "missed", build.unscheduled(), build.container("proxy"), build.spec(restartPolicy="Never")
    )
    cluster.apply(late)
    cluster.kubectl("label", "pod", "missed", "podshed.dev/finish-with=main")
    (pod,) = cluster.start(build.pod("box"))
    cluster.open_session(pod)
    cluster.allow("viewer", ["list"], ["pods"])
    wait_until(lambda: reports(cluster, user="viewer")["kept"]["blocked"])
    wait_until(lambda: cluster.get("pod", pod)["spec"].get("ephemeralContainers"))

    table = plugin(cluster, "status", user="viewer", env={"FORCE_COLOR": "1"}).stdout
    heading, box, kept, missed, typo = table.splitlines()
    assert heading.split() == ["POD", "STATE", "WHO", "WHY", "NEXT"]
    assert box.split()[:5] == ["box", "active", "admin", "exec", "sh"]
    assert "which its witness will see" in box
    assert r"[red]x\x1b]0;title\x07\x9b2J\nfake line" in kept
    assert "policy.keep has bare" in kept
    assert "goes" not in kept
    assert missed.split()[:2] == ["missed", "misconfigured"]
    assert "gaurd" in typo
    assert "\x1b" not in table

    detail = plugin(cluster, "status", "pod/box", user="viewer").stdout.splitlines()
    assert detail[-3].split()[2:] == ["open", "exec", "sh", "main", "evict", "admin"]
    assert detail[-1].startswith("Changes in container main: not known: the witness reports once")
    assert reports(cluster, "clean", user="viewer")["clean"]["state"] == "clean"
    assert reports(cluster, "-l", "app=kept", user="viewer")["kept"]["reason"] == HOSTILE
    assert "there is no pod nothing" in plugin(cluster, "status", "nothing", check=False).stderr
    assert "cannot list" in plugin(cluster, "status", "-A", user="viewer", check=False).stderr
    assert "cannot watch" in plugin(cluster, "status", "-w", user="viewer", check=False).stderr


def test_a_terminal_gets_colour_unless_it_is_unwanted(cluster):
    cluster.apply(tainted("a"))
    status = ("podshed", "status", "-n", cluster.namespace)
    assert "\x1b[" in in_a_terminal(*status, env={"NO_COLOR": None})
    plain = in_a_terminal(*status, env={"NO_COLOR": "1"})
    assert "marked" in plain
    assert "\x1b" not in plain


def test_a_watch_prints_each_change_until_the_pod_is_gone(cluster):
    cluster.apply(tainted("a"))
    command = ["podshed", "status", "--watch", "-n", cluster.namespace]
    lines, table = Session([*command, "-o", "json"]), Session(command)
    cluster.cleanup.callback(lines.kill)
    cluster.cleanup.callback(table.kill)

    def seen(state):
        documents = [json.loads(line) for line in lines.output.split("\n")[:-1]]
        states = [pod["state"] for document in documents for pod in document["pods"]]
        return states[-1:] == [state] and f" {state}" in table.output

    wait_until(lambda: seen("marked"))
    plugin(cluster, "hold", "a", "--for=1h", "--reason=look")
    wait_until(lambda: seen("held"))
    cluster.kubectl("delete", "pod", "a")
    wait_until(lambda: seen("gone"))
    assert table.output.count("STATE") == 1


def test_contexts_groups_and_credential_plugins_work_as_in_kubectl(cluster, tmp_path):
    cluster.apply(tainted("a"))
    config = yaml.safe_load(cluster.kubeconfig("reader").read_text())
    cluster.allow(f"system:serviceaccount:{cluster.namespace}:reader", ["list"], ["pods"])
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": config["users"][0]["user"]}
    login = {"command": sys.executable, "args": ["-c", f"print({json.dumps(answer)!r})"]}
    config["users"] = [
        {"name": "dev", "user": {"exec": {"apiVersion": version, "interactiveMode": "Never", **login}}},
        {"name": "stale", "user": {"token": "expired"}},
    ]
    config["contexts"].append({"name": "stale", "context": {"cluster": "dev", "user": "stale"}})
    file = tmp_path / "config"
    file.write_text(yaml.safe_dump({**config, "current-context": "stale"}))

    assert "CVE-1" in run("kubectl", "podshed", "--kubeconfig", file, "--context", "dev", "status").stdout
    refused = run("kubectl", "podshed", "status", env={"KUBECONFIG": file}, check=False)
    assert refused.returncode == 1
    assert "doesn't accept your credentials" in refused.stderr
    everywhere = plugin(cluster, "status", "-A", "--as-group=system:masters", user="anybody").stdout
    assert [cluster.namespace, "a", "marked"] in [line.split()[:3] for line in everywhere.splitlines()]


def test_kubectl_completes_commands_namespaces_and_pods(cluster):
    cluster.apply(tainted("web-1"), tainted("web-2"), tainted("db"))

    def offered(*words):
        *lines, directive = run("kubectl", "__complete", "podshed", *words).stdout.splitlines()
        assert directive == ":4"
        return [line.partition("\t")[0] for line in lines]

    assert offered("re") == ["release", "resume"]
    assert offered("status", "-n", cluster.namespace[:-1]) == [cluster.namespace]
    assert offered("taint", f"--namespace={cluster.namespace}", "web-1", "pod/w") == ["pod/web-2"]
    assert offered("hold", "-n", cluster.namespace, "--as", "nobody", "") == []
