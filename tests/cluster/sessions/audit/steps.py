"""What the tests of sessions do over and over."""

import json
from datetime import datetime

from tests.cluster.harness import build, run, sessions, wait_until
from tests.cluster.harness.commands import Session

ARGOCD_USER = "system:serviceaccount:argocd:argocd-server"


def recorded(cluster, pod):
    """The pod's sessions now, by id, oldest first."""
    found = sessions(cluster.get("pod", pod))
    return dict(sorted(found.items(), key=lambda item: time(item[1]["started"])))


def wait_for_end(cluster, pod, session_id, by):
    def ended():
        session = recorded(cluster, pod)[session_id]
        assert session.get("endedBy") == by, session
        return session

    return wait_until(ended, f"session {session_id} to be ended by {by}")


def time(text):
    return datetime.fromisoformat(text)


def send(data):
    return run("podshed", "audit", "send", "-", stdin=data).stdout.decode()


def attachable():
    return build.container("main", "exec sh", stdin=True)


def attach(cluster, pod, container="main"):
    session = Session(cluster.command("attach", "--stdin", pod, f"--container={container}"))
    cluster.cleanup.callback(session.kill)
    session.send("true")
    return session


def terminal_fields(cluster, pod, person):
    """What argocd-server logs before it execs."""
    return {
        "appNamespace": "argocd",
        "application": "shop",
        "container": "main",
        "level": "info",
        "msg": "terminal session starting",
        "namespace": cluster.namespace,
        "podName": pod,
        "project": "default",
        "userName": person,
    }


def start_argocd_server(cluster, suffix, *modifiers):
    """A stand-in, in the namespace that the release follows. Returns its name."""
    name = f"{cluster.namespace}-{suffix}"
    pod = build.pod(name, build.labelled({"app.kubernetes.io/name": "argocd-server"}), *modifiers)
    run("kubectl", "--namespace=argocd", "create", "--filename=-", stdin=json.dumps(pod))
    cluster.cleanup.callback(run, "kubectl", "--namespace=argocd", "delete", "pod", name, "--wait=false")
    return name
