"""What the real Argo CD can't be made to do on cue. Pods log its line, and kubectl execs as it."""

import json
from contextlib import ExitStack

import pytest

from tests.cluster.harness import Cluster, build, wait_until
from tests.cluster.sessions.audit.steps import ARGOCD_USER, recorded, start_argocd_server, terminal_fields

pytestmark = pytest.mark.usefixtures("module_podshed")
ARGOCD = Cluster("argocd", ExitStack())
# A line feed on the pipe /stop ends the container.
SERVER = build.container("main", "mkfifo /stop; read line </stop")


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.allow_exec(ARGOCD_USER)
    return module_cluster


@pytest.fixture(scope="module")
def servers(cluster):
    names = [start_argocd_server(cluster, suffix, SERVER) for suffix in ("a", "b")]
    for name in names:
        ARGOCD.ready_pods(name)
    return names


def target(cluster, name):
    """Admission records an exec even into a pod that is on no node."""
    cluster.apply(build.pod(name, build.unscheduled()))
    return name


def enter(cluster, pod, user=ARGOCD_USER):
    """After a failed WebSocket kubectl would try SPDY too, which is a second session."""
    cluster.exec(pod, "sh", user=user, spdy=True, check=False)


def log(server, *lines, then="true"):
    ARGOCD.exec(server, "sh", "-c", f'printf "%s\\n" "$@" >/proc/1/fd/1; {then}', "-", *lines, check=False)


def logfmt(fields):
    return " ".join(f"{key}={json.dumps(value)}" for key, value in fields.items())


def wait_for_names(cluster, pod, *expected):
    def named():
        assert [session.get("onBehalfOf") for session in recorded(cluster, pod).values()] == list(expected)
        return True

    wait_until(named)


def test_the_person_is_added_to_argo_cds_session_and_to_nobody_elses(cluster, servers):
    pod = target(cluster, "one")
    forged = terminal_fields(cluster, pod, "framed")
    log(
        servers[0],
        json.dumps({"level": "error", "msg": f"no such application: {json.dumps(forged)}"}),
        logfmt({"level": "error", "msg": f"no such application: \n{logfmt(forged)}"}),
        json.dumps(terminal_fields(cluster, "another-pod", "elsewhere")),
        json.dumps(terminal_fields(cluster, pod, "oncall@example.com")),
    )
    enter(cluster, pod)
    enter(cluster, pod, user=None)
    wait_for_names(cluster, pod, ["oncall@example.com"], None)
    assert [session.get("application") for session in recorded(cluster, pod).values()] == ["shop", None]


def test_two_people_who_could_match_are_both_named_whichever_replica_served_them(cluster, servers):
    pod = target(cluster, "two")
    log(servers[0], json.dumps(terminal_fields(cluster, pod, "oncall")))
    log(servers[1], logfmt(terminal_fields(cluster, pod, "release manager")))
    enter(cluster, pod)
    wait_for_names(cluster, pod, ["oncall", "release manager"])


def test_a_line_is_joined_though_it_is_read_after_the_session_and_a_restart(cluster):
    pod = target(cluster, "late")
    # Without its label the server isn't followed, as if the connection to it were broken.
    server = start_argocd_server(cluster, "c", SERVER, build.labelled({"app.kubernetes.io/name": "hidden"}))
    ARGOCD.ready_pods(server)
    log(server, json.dumps(terminal_fields(cluster, pod, "before")), then="echo >/stop")
    enter(cluster, pod)

    def restarted():
        [status] = ARGOCD.get("pod", server)["status"]["containerStatuses"]
        return status["restartCount"] and status["ready"]

    wait_until(restarted)
    ARGOCD.kubectl("label", "pod", server, "app.kubernetes.io/name=argocd-server", "--overwrite")
    wait_for_names(cluster, pod, ["before"])

    pod = target(cluster, "after")
    log(server, json.dumps(terminal_fields(cluster, pod, "after")))
    enter(cluster, pod)
    wait_for_names(cluster, pod, ["after"])
