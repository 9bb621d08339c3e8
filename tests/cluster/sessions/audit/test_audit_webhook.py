"""The real API server calls the recorder, set up from deploy/audit/. Its audit log says what it sent."""

import json

import pytest
import yaml

from devtools.layout import AUDIT_LOG, CHECKOUT
from tests.cluster.harness import BUSYBOX, audit_log, build, labels, run, wait_until
from tests.cluster.plugin.driving import plugin
from tests.cluster.sessions.audit.steps import (
    ARGOCD_USER,
    attach,
    attachable,
    recorded,
    send,
    start_argocd_server,
    terminal_fields,
    time,
    wait_for_end,
)
from tests.unit.sessions.audit.samples import COMPLETE, SESSION

EVICTER = "system:serviceaccount:podshed:podshed-evicter"  # it adds witnesses
# Logs its line, then tries shells as Argo CD does. The pause is longer than the release's linger.
TERMINAL = """
import asyncio, json, sys
from podshed.kube.client import Client
from podshed.kube.config import load_config

async def main(fields):
    async with Client(load_config()) as client:
        url = "{}/api/v1/namespaces/{namespace}/pods/{podName}/exec".format(client.config.server, **fields)
        print(json.dumps(fields), flush=True)
        for shell, pause in (("bash", 0), ("powershell", 0), ("cmd", 4), ("sh", 0)):
            query = {"command": shell, "container": "main", "stdin": "true", "stdout": "true"}
            options = {"protocols": ["v5.channel.k8s.io"], **await client.connection_options()}
            async with client.http.ws_connect(url, params=query, **options) as stream:
                async for _ in stream:
                    pass
            await asyncio.sleep(pause)

asyncio.run(main(json.loads(sys.argv[1])))
"""


@pytest.fixture(scope="module", autouse=True)
def feed(module_installation, module_cluster):
    values = yaml.safe_load((CHECKOUT / "examples/sessions/downloads.yaml").read_text())
    module_installation.upgrade(values)
    module_installation.audit()
    for name in ("refusals", "missed", "copies", "logged"):
        module_cluster.apply(build.pod(name))
    for name in ("two", "terminal"):
        module_cluster.apply(build.deployment(name, attachable()))
    module_cluster.apply(build.pod("bystander"))
    module_cluster.ready_pods("bystander")
    # With a stream open on the node, its count ends no session: only the feed can.
    module_cluster.open_session("bystander")
    return module_installation


@pytest.fixture
def cluster(module_cluster):
    return module_cluster


def completed(cluster, pod):
    events = (event for event in audit_log(cluster.namespace) if event["user"]["username"] != EVICTER)
    return [event for event in events if event["objectRef"]["name"] == pod and event["stage"] == COMPLETE]


def test_of_several_sessions_each_ends_alone_and_at_its_exact_time(cluster):
    [pod] = cluster.ready_pods("two")
    name = pod["metadata"]["name"]
    streams = [cluster.open_session(pod), cluster.open_session(pod, spdy=True), attach(cluster, name)]
    last = cluster.open_session(pod)
    ids = list(recorded(cluster, pod))
    for count, leave in enumerate((streams[0].end, streams[1].kill, streams[2].kill), 1):
        leave()
        session = wait_for_end(cluster, pod, ids[count - 1], "audit")
        [event] = (e for e in completed(cluster, name) if e["annotations"][SESSION] == ids[count - 1])
        assert time(session["ended"]) == time(event["stageTimestamp"])
        assert [key for key, found in recorded(cluster, pod).items() if "ended" not in found] == ids[count:]
    assert labels(cluster.current(pod))["podshed.dev/session"] == "active"
    last.end()
    cluster.wait_evicted(pod)


def test_the_request_that_adds_a_witness_is_no_missed_debug_session(cluster):
    [pod] = cluster.start(build.pod("witnessed"))
    # A debug container that no session accounts for is what such a request would be matched with.
    cluster.kubectl("debug", "witnessed", f"--image={BUSYBOX}", "--profile=general", "--", "sleep", "999")
    plugin(cluster, "clear", "witnessed")
    cluster.open_session(pod)

    def by_the_evicter():
        requests = audit_log(cluster.namespace, "ephemeralcontainers")
        return [
            e for e in requests if e["objectRef"]["name"] == "witnessed" and e["user"]["username"] == EVICTER
        ]

    requests = wait_until(by_the_evicter)
    send(json.dumps(requests[-1]).encode())
    assert [session["kind"] for session in recorded(cluster, pod).values()] == ["exec"]


def test_a_refused_request_takes_back_its_own_session_and_nothing_else(cluster):
    cluster.ready_pods("refusals")
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/refusals/exec?command=sh&stdout=1&container=typo"

    def be_refused_after_admission():
        count = len(completed(cluster, "refusals"))
        assert "not valid" in cluster.kubectl("get", "--raw", path, check=False).stderr
        [event] = wait_until(lambda: completed(cluster, "refusals")[count:])
        wait_until(lambda: event["annotations"][SESSION] not in recorded(cluster, "refusals"))

    be_refused_after_admission()
    metadata = cluster.get("pod", "refusals")["metadata"]
    assert not [key for key in (*metadata["labels"], *metadata.get("annotations", {})) if "podshed" in key]

    # With no right to `get`, kubectl's WebSocket is refused before admission, and it falls back to SPDY.
    cluster.allow("spdy-only", ["create"], ["pods/exec"])
    cluster.allow("spdy-only", ["get"], ["pods"])
    cluster.open_session("refusals", user="spdy-only")
    assert completed(cluster, "refusals")[-1]["responseStatus"]["code"] == 403
    before = recorded(cluster, "refusals")
    be_refused_after_admission()
    assert recorded(cluster, "refusals") == before
    assert [(found["user"], found.get("ended")) for found in before.values()] == [("spdy-only", None)]


def test_the_ready_rule_spares_a_download_but_no_upload_or_lookalike(cluster, tmp_path):
    cluster.ready_pods("copies")
    cluster.kubectl("cp", "copies:/etc/hosts", tmp_path / "hosts")
    assert "localhost" in (tmp_path / "hosts").read_text()
    assert recorded(cluster, "copies") == {}
    lookalikes = [
        ("sh", "-c", "tar cf - /etc/hosts; touch /changed"),
        ("tar", "cf", "-", "--use-compress-program=sh"),
        ("tar", "cf", "-", "/etc/hosts", "-I", "sh"),
    ]
    for command in lookalikes:
        cluster.exec("copies", *command, check=False, stdin=b"")
    cluster.kubectl("cp", tmp_path / "hosts", "copies:/uploaded")
    wait_for_end(cluster, "copies", list(recorded(cluster, "copies"))[-1], "audit")
    # By now the feed has delivered the download too, and has not taken it for a missed exec.
    programs = [session["program"] for session in recorded(cluster, "copies").values()]
    assert programs == ["sh", "tar", "tar", "test", "tar"]


def test_a_terminal_that_tries_four_shells_is_not_evicted_between_tries(cluster, podshed_image):
    [pod] = cluster.ready_pods("terminal")
    cluster.allow_exec(ARGOCD_USER)
    run("kubectl", "--namespace=argocd", "create", "serviceaccount", "argocd-server", check=False)
    fields = json.dumps(terminal_fields(cluster, pod["metadata"]["name"], "oncall@example.com"))
    start_argocd_server(
        cluster,
        "terminal",
        build.spec(serviceAccountName="argocd-server", automountServiceAccountToken=True),
        build.container("main", image=podshed_image, command=["python3", "-c", TERMINAL, fields]),
    )

    def all_four_are_named():
        tries = (
            recorded(cluster, pod).values() if cluster.current(pod) else pytest.fail("the pod was evicted")
        )
        assert [
            (s["program"], s.get("endedBy"), s.get("onBehalfOf"), s.get("application")) for s in tries
        ] == [
            (shell, None if shell == "sh" else "audit", ["oncall@example.com"], "shop")
            for shell in ("bash", "powershell", "cmd", "sh")
        ]
        return True

    wait_until(all_four_are_named)


def test_doctor_sees_that_the_feed_works():
    def finding():
        checks = json.loads(run("podshed", "doctor", "-o", "json", check=False).stdout)["checks"]
        return next(check["message"] for check in checks if check["name"] == "audit-feed")

    wait_until(lambda: finding() == "the record of the test exec reached the recorder")


def test_what_got_through_while_the_recorder_was_down_is_marked_from_its_record(cluster, feed):
    cluster.ready_pods("missed")
    cluster.allow_exec("oncall")
    feed.scale("recorder", 0)
    cluster.exec("missed", "echo", "--password=hunter2", user="oncall")
    still_open = cluster.open_session("missed", spdy=True)
    cluster.kubectl("debug", "missed", f"--image={BUSYBOX}", "--container=probe", "--", "sleep", "1000")
    assert recorded(cluster, "missed") == {}
    feed.scale("recorder", 2)

    def marked():
        found = recorded(cluster, "missed")
        assert [
            (s["user"], s["kind"], s["container"], s["program"], s.get("endedBy")) for s in found.values()
        ] == [
            ("oncall", "exec", "main", "echo", "audit"),
            ("admin", "exec", "main", "sh", None),
            ("admin", "debug", "probe", "", None),
        ]
        return list(found)

    ids = wait_until(marked, timeout=150)
    still_open.end()
    wait_for_end(cluster, "missed", ids[1], "audit")
    assert "hunter2" not in json.dumps(
        [cluster.get("pod", "missed"), cluster.events(), feed.logs("recorder")]
    )


def test_the_api_servers_own_log_can_be_sent_too_and_changes_nothing_that_is_known(cluster):
    cluster.ready_pods("logged")
    cluster.exec("logged", "true")
    [session_id] = recorded(cluster, "logged")
    session = wait_for_end(cluster, "logged", session_id, "audit")
    own = [line for line in AUDIT_LOG.read_bytes().splitlines(keepends=True) if b"/logged/exec" in line]
    assert send(b"".join(line for line in own if cluster.namespace.encode() in line)).startswith(
        "sent 2 records"
    )
    assert recorded(cluster, "logged") == {session_id: session}
