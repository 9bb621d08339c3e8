"""/audit and `podshed audit send`, with records as a shipper would bring them."""

import gzip
import http.client
import json
import os
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from devtools.layout import CHECKOUT, RECORDER_IP
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.events import Events
from podshed.policy.rules import Policy
from podshed.sessions.audit.intake import BODY_BYTES, AuditIntake, Scope
from podshed.sessions.audit.tokens import Tokens
from podshed.sessions.writer import MarkWriter
from tests.cluster.harness import build, labels, run, wait_until
from tests.cluster.sessions.audit.steps import recorded, send, time, wait_for_end
from tests.unit.sessions.audit.samples import FORMS, STARTED, event, lines

pytestmark = pytest.mark.usefixtures("module_podshed")


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply(*(build.pod(name) for name in ("forms", "forged", "piped", "missed")))
    return module_cluster


def old_enough(cluster, name):
    """A record from the second in which a pod was made could be its predecessor's."""
    [pod] = cluster.ready_pods(name)
    wait_until(lambda: datetime.now(UTC) - time(pod["metadata"]["creationTimestamp"]) > timedelta(seconds=1))
    return pod


def token():
    return Path(os.environ["PODSHED_AUDIT_TOKEN_FILE"]).read_text()


def post(body, **headers):
    tls = ssl.create_default_context(cafile=os.environ["PODSHED_AUDIT_CA_FILE"])
    name = os.environ["PODSHED_AUDIT_SERVER_NAME"]
    headers = {"Authorization": f"Bearer {token()}", **{k.replace("_", "-"): v for k, v in headers.items()}}
    with closing(http.client.HTTPConnection(name)) as connection:
        connection.sock = tls.wrap_socket(
            socket.create_connection((RECORDER_IP, 443), 60), server_hostname=name
        )
        connection.request("POST", "/audit", body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def test_the_endpoint_tells_each_form_by_itself_and_has_marked_the_pod_when_it_answers(cluster):
    old_enough(cluster, "forms")
    for name, form in FORMS.items():
        status, answer = post(form([event(namespace=cluster.namespace, pod="forms", user=name)]))
        assert (status, json.loads(answer)) == (200, {"accepted": 1, "unrelated": 0, "unreadable": 0}), name
    found = recorded(cluster, "forms").values()
    assert [(session["user"], session["endedBy"]) for session in found] == [(name, "audit") for name in FORMS]


def test_only_a_sender_with_a_token_can_end_a_session(cluster, tmp_path, request):
    old_enough(cluster, "forged")
    for _ in range(2):
        request.addfinalizer(cluster.open_session("forged").kill)
    before = recorded(cluster, "forged")
    first, second = before
    end = lines([event(namespace=cluster.namespace, pod="forged", session=first)])
    account = cluster.kubectl("create", "token", "default").stdout.strip()
    for offered in ("", "Bearer ", f"Bearer {token()[:-1]}", f"Basic {token()}", f"Bearer {account}"):
        assert post(end, Authorization=offered)[0] == 401
    (tmp_path / "token").write_text("not-the-token-of-any-sender")
    refused = run(
        "podshed", "audit", "send", "-", f"--token-file={tmp_path / 'token'}", stdin=end, check=False
    )
    assert (refused.returncode, b"401: the bearer token is missing or unknown" in refused.stderr) == (1, True)
    assert recorded(cluster, "forged") == before

    assert post(gzip.compress(end), Content_Encoding="gzip")[0] == 200
    after = recorded(cluster, "forged")
    assert (after[first]["endedBy"], after[second]) == ("audit", before[second])


def test_a_body_that_is_too_large_or_no_record_is_refused_with_the_cause():
    bomb = gzip.compress(b" " * (BODY_BYTES + 1))
    answers = [
        post(b"", Content_Length=str(BODY_BYTES + 1)),  # refused before any of it is sent
        post(iter([b" " * (BODY_BYTES + 1)])),
        post(bomb),
        post(bomb, Content_Encoding="gzip"),
    ]
    assert [(status, "16 MiB" in text) for status, text in answers] == [(413, True)] * 4
    status, text = post(b"name,pod\noncall,web\n")
    assert (status, "found no audit record" in text) == (400, True)


def test_send_passes_on_a_record_from_a_pipe_that_stays_open(cluster, request):
    old_enough(cluster, "piped")
    request.addfinalizer(cluster.open_session("piped").kill)
    [session_id] = recorded(cluster, "piped")
    command = ["podshed", "audit", "send", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sender:
        sender.stdin.write(lines([event(namespace=cluster.namespace, pod="piped", session=session_id)]))
        sender.stdin.flush()
        wait_for_end(cluster, "piped", session_id, "audit")
        assert sender.communicate()[0] == b"sent 1 record, skipped 0 (0 unrelated, 0 unreadable)\n"


def test_an_untidy_file_sent_twice_and_out_of_order_marks_a_missed_exec_once(cluster, podshed, tmp_path):
    old_enough(cluster, "missed")
    request = {"namespace": cluster.namespace, "pod": "missed", "command": ("psql", "--password=hunter2")}
    start = event(STARTED, **request)
    end = event(received=time(start["requestReceivedTimestamp"]), **request)
    tidy = lines([end, event(way="portforward", **request), start, end])
    (tmp_path / "audit.log").write_bytes(b"\xef\xbb\xbf" + tidy.replace(b"\n", b"\r\n\r\n") + tidy[:200])
    for _ in range(2):
        said = run("podshed", "audit", "send", tmp_path / "audit.log").stdout
        assert said == "sent 3 records, skipped 2 (1 unrelated, 1 unreadable)\n"
    [session] = recorded(cluster, "missed").values()
    assert (session["user"], session["program"]) == ("oncall", "psql")
    assert time(session["ended"]) == time(end["stageTimestamp"])
    assert "hunter2" not in json.dumps(
        [cluster.get("pod", "missed"), cluster.events(), podshed.logs("recorder")]
    )


def test_records_of_a_stateful_sets_earlier_pod_leave_its_replacement_alone(cluster):
    cluster.start(build.stateful_set("db"))
    first = old_enough(cluster, "db")
    where = {"namespace": cluster.namespace, "pod": "db-0"}
    missed = event(STARTED, **where)
    cluster.open_session(first)
    [session_id] = recorded(cluster, first)
    end = event(session=session_id, **where)
    send(lines([end]))
    [second] = cluster.ready_pods("db", other_than=[first])
    late_end = event(received=time(missed["requestReceivedTimestamp"]), **where)
    send(lines([end, event(STARTED, session=session_id, **where), missed, late_end]))
    assert "podshed.dev/session" not in labels(cluster.current(second))


def test_the_forwarders_are_accepted_under_restricted_pod_security(cluster):
    strict = cluster.new_namespace()
    strict.kubectl("label", "namespace", strict.namespace, "pod-security.kubernetes.io/warn=restricted")
    for cloud in ("eks", "aks", "gke"):
        text = (CHECKOUT / f"deploy/audit/{cloud}.yaml").read_text()
        text = text.replace("namespace: podshed", f"namespace: {strict.namespace}")
        create = ("create", "--filename=-", "--dry-run=server", "--warnings-as-errors")
        assert strict.kubectl(*create, stdin=text).stdout.count("created") == 3


@asynccontextmanager
async def own_intake(kubeconfig, scope, folder):
    """An intake with other rights or settings than the release's. Yields a function that posts events."""
    (folder / "token").write_text("a-token-for-this-test")
    async with Client(load_config(kubeconfig)) as client:
        events = Events(client, "test")
        intake = AuditIntake(
            MarkWriter(client, events), events, Tokens(folder), scope, Policy, lambda *_: None
        )
        app = web.Application()
        app.router.add_post("/audit", intake.handle)
        async with TestClient(
            TestServer(app), headers={"Authorization": "Bearer a-token-for-this-test"}
        ) as http:
            yield lambda *sent: http.post("/audit", data=lines(sent))


async def test_a_failed_write_asks_for_a_retry_but_a_namespace_that_is_not_served_does_not(cluster, tmp_path):
    scope = Scope("podshed", namespaces=[cluster.namespace])
    async with own_intake(cluster.kubeconfig("no-rights"), scope, tmp_path) as post_events:
        answer = await post_events(event(namespace=cluster.namespace))
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
        assert f"can't mark pod {cluster.namespace}/web" in await answer.text()
        assert (await post_events(event(namespace="not-served"))).status == 200
