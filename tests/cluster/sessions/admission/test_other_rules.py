"""Another admission rule, which came after the pods, refuses their marks."""

import json
import threading
from contextlib import contextmanager

import pytest

from devtools.layout import CHECKOUT
from tests.cluster.eviction.steps import PLAIN, enter_at_the_last_moment, name, stay, taint, wait_blocked
from tests.cluster.harness import build, labels, rules, sessions, wait_until
from tests.cluster.history.steps import record_of
from tests.cluster.plugin.driving import findings, plugin

pytestmark = pytest.mark.usefixtures("podshed")

RECORDER = "system:serviceaccount:podshed:podshed-recorder"
WORDS = "every pod needs a team label"
NEEDS_TEAM = "'team' in object.metadata.labels"


def wait_refusing(cluster, pod, user=RECORDER):
    def is_refused():
        words = ("annotate", "pod", name(pod), "podshed.dev/blocked=?", "--overwrite", "--dry-run=server")
        return WORDS in cluster.kubectl(*words, user=user, check=False).stderr

    wait_until(is_refused, "the rule to be in force")


@contextmanager
def team_policy(cluster, pod, expression=NEEDS_TEAM):
    with rules.policy(cluster, expression, WORDS):
        wait_refusing(cluster, pod)
        yield


@contextmanager
def team_webhook(cluster, pod, answer):
    hook = {"name": "validate.rules.example", "rules": [rules.on_pods("UPDATE")]}
    with rules.webhook(cluster, "ValidatingWebhookConfiguration", cluster.namespace, hook, answer):
        wait_refusing(cluster, pod)
        yield


def denial(code):
    return {"allowed": False, "status": {"code": code, "message": f"\n\nblocked by policy:\n\x1b[2J {WORDS}"}}


def deferred(podshed, pod):
    data = podshed.get("configmap", "podshed-deferred").get("data", {})
    return [json.loads(text) for key, text in data.items() if key.startswith(pod["metadata"]["uid"])]


def warning(cluster, pod):
    [event] = wait_until(lambda: cluster.events(pod, "SessionNotRecorded"))
    assert event["type"] == "Warning"
    return event["message"]


def test_the_session_is_reported_and_recorded_later_and_a_taint_spares_its_shell(cluster, podshed):
    [pod] = cluster.start(PLAIN)
    cluster.allow_exec("oncall")
    failures = podshed.metric("recorder", "podshed_admissions_total", result="failed")
    with team_policy(cluster, pod):
        shell = cluster.open_session(pod, user="oncall")
        assert not sessions(cluster.current(pod))
        message = warning(cluster, pod)
        assert message.startswith("oncall opened a session")
        assert f"'{cluster.namespace}' denied request: {WORDS}" in message
        assert podshed.metric("recorder", "podshed_admissions_total", result="failed") > failures
        wait_until(lambda: podshed.metric("evicter", "podshed_deferred_sessions"))
        assert f"oncall has entered pod {cluster.namespace}/{name(pod)}" in plugin(cluster, "status").stderr
    wait_until(lambda: taint(cluster, pod) or True)
    stay(cluster, pod)

    [session] = wait_until(lambda: sessions(cluster.current(pod))).values()
    assert (session["user"], session["program"], "ended" in session) == ("oncall", "sh", False)
    wait_until(lambda: not deferred(podshed, pod))
    stay(cluster, pod)
    assert shell.send("echo here") == "here\n"
    shell.end()
    # Other tests' streams on the node may hide the end.
    cluster.kubectl("annotate", "pod", name(pod), "podshed.dev/done-by=oncall", check=False)
    cluster.wait_evicted(pod)


@pytest.mark.parametrize("code", [400, 403, 409, 429], ids=["kyverno", "gatekeeper", "conflict", "busy"])
def test_a_webhooks_refusal_is_quoted_whatever_its_code_and_only_the_history_outlasts_the_pod(
    cluster, podshed, code
):
    [pod] = cluster.start(build.pod("web"))
    with team_webhook(cluster, pod, lambda _: denial(code)):
        assert cluster.exec(pod, "echo", "hunter2").stdout == "hunter2\n"
        quoted = f'"validate.rules.example" denied the request: blocked by policy: \\x1b[2J {WORDS}'
        assert quoted in warning(cluster, pod)
        [entry] = deferred(podshed, pod)
        assert "hunter2" not in json.dumps(entry)
        cluster.kubectl("delete", "pod", name(pod))
        wait_until(lambda: not deferred(podshed, pod))
    [session] = record_of(cluster, pod, fate="deleted")["sessions"]
    assert (session["program"], session["deferred"], session["endedBy"]) == ("echo", True, "deletion")


def test_a_session_is_deferred_in_time_while_another_webhook_hangs(cluster, podshed):
    [pod] = cluster.start(build.pod("web"))
    hangs, released = threading.Event(), threading.Event()

    def answer(_):
        if hangs.is_set():
            released.wait()
        return denial(403)

    with team_webhook(cluster, pod, answer):
        hangs.set()
        try:
            cluster.exec(pod, "true")
            assert "another admission webhook hangs" in warning(cluster, pod)
            assert deferred(podshed, pod)
        finally:
            released.set()
    wait_until(lambda: sessions(cluster.current(pod)))


def test_a_debug_container_is_deferred_too(cluster):
    [pod] = cluster.start(build.pod("web"))
    with team_policy(cluster, pod):
        debug = ("debug", name(pod), f"--image={build.BUSYBOX}", "--container=look", "--profile=baseline")
        cluster.kubectl(*debug, "--", "sleep", "1000")
        assert "debug in container look" in warning(cluster, pod)
    [session] = wait_until(lambda: sessions(cluster.current(pod))).values()
    assert (session["kind"], "ended" in session) == ("debug", False)


def test_a_robot_does_not_fill_the_ledger(cluster, podshed):
    cluster.apply(build.pod("web", build.unscheduled()))
    pod = cluster.get("pod", "web")
    with team_policy(cluster, pod):
        post, recorder = podshed.reviewer(cluster.namespace, "web"), podshed.pods("recorder")[0]
        assert {post(recorder) for _ in range(25)} == {200}
        wait_until(lambda: len(deferred(podshed, pod)) == 16)


def test_a_rule_that_refuses_only_the_recorder_lets_no_eviction_past_a_shell(cluster):
    [pod] = cluster.start(PLAIN)
    with team_policy(cluster, pod, f"request.userInfo.username != '{RECORDER}'"):
        shell = enter_at_the_last_moment(cluster, pod)
        stay(cluster, pod)
        assert shell.send("echo here") == "here\n"
        assert labels(cluster.current(pod))["podshed.dev/session"] == "active"


def test_a_due_pod_whose_marks_are_refused_says_so_and_is_counted(cluster, podshed):
    cluster.apply(build.budget("web", minAvailable=1))
    [pod] = cluster.start(PLAIN)
    taint(cluster, pod)
    wait_blocked(cluster, pod, "budget")
    with team_webhook(cluster, pod, lambda _: denial(400)):
        cluster.kubectl("delete", "poddisruptionbudget", "web")
        wait_until(lambda: any(WORDS in each["message"] for each in cluster.events(pod, "EvictionBlocked")))
        assert podshed.metric("evicter", "podshed_blocked_pods", source="taint", cause="refused") >= 1
    cluster.wait_evicted(pod)


def test_under_strict_the_exec_is_refused_with_the_rules_words(cluster, installation):
    [pod] = cluster.start(build.pod("web"))
    installation.upgrade({"strict": True})
    with team_policy(cluster, pod):
        refused = wait_until(lambda: (done := cluster.exec(pod, "true", check=False)).returncode and done)
        assert "podshed can't record this session" in refused.stderr
        assert WORDS in refused.stderr


def test_doctor_finds_the_rule_by_dry_runs_and_the_manuals_exemption_ends_that(cluster, installation):
    [pod] = cluster.start(build.pod("web"))
    cluster.start(build.pod("compliant", build.labelled({"team": "shop"})))
    with team_policy(cluster, pod):
        found = findings(cluster)["marking"]
        assert found["result"] == "failed"
        assert f"{cluster.namespace}/web: ValidatingAdmissionPolicy" in found["message"]
        assert found["message"].startswith("1 of ")
        assert "podshed-recorder" in found["fix"]
        assert not sessions(cluster.current(pod))
        assert not cluster.events(pod, "SessionNotRecorded")

        exemption = CHECKOUT / "examples" / "exemptions" / "validating-admission-policy.yaml"
        kind = "validatingadmissionpolicy"
        cluster.kubectl("patch", kind, cluster.namespace, "--type=merge", f"--patch-file={exemption}")
        wait_until(lambda: findings(cluster)["marking"]["result"] == "ok")
        cluster.exec(pod, "true")
        assert sessions(cluster.current(pod))
        wait_refusing(cluster, pod, user=None)
