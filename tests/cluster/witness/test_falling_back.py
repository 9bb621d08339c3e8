"""Without a witness's word the kubelet's count ends a session, so these tests need the node to themselves."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from podshed.marks.witness import MAX_WITNESSES
from tests.cluster.eviction.steps import name, under_rule
from tests.cluster.harness import REGISTRY, build, holds_for, is_ready, labels, rules, wait_until
from tests.cluster.plugin.driving import findings
from tests.cluster.witness.steps import (
    SETTLE,
    occupy_the_node,
    records,
    refusal_to_add,
    start,
    status,
    wait_changes,
    wait_ended,
    wait_watched,
    witness_states,
    witnesses,
)

pytestmark = pytest.mark.usefixtures("module_installation")


def falls_back(cluster, pod, shell, words):
    def says_why():
        report = status(cluster, pod)
        assert words in report["waitingFor"], report
        return report

    assert words in wait_until(says_why)["changes"][0]["notKnown"]
    assert "ended" not in records(cluster, pod)[0]
    shell.end()
    assert wait_ended(cluster, pod)[0]["endedBy"] == "kubelet"
    [changes] = status(cluster, pod)["changes"]
    assert (changes["files"], words in changes["notKnown"]) == (None, True)
    assert is_ready(cluster.get("pod", pod))


def test_a_killed_witness_ends_nothing_and_the_next_session_gets_another(cluster):
    pod = start(cluster)
    shell = cluster.open_session(pod)
    wait_watched(cluster, pod)
    shell.send("kill -9 $(ps -o pid,ppid,args | awk '$2 == 0 && /[f]indings=/ {print $1}')")
    wait_until(lambda: "terminated" in witness_states(cluster, pod)[0])
    holds_for(SETTLE + 2, lambda: len(witnesses(cluster, pod)) == 1)
    falls_back(cluster, pod, shell, "the witness ended without a report (Error, exit code 137)")
    cluster.exec(pod, "touch", "/tmp/again")
    assert "/tmp/again" in wait_changes(cluster, pod)["files"]


def test_a_refused_witness_is_reported_with_the_rules_words(cluster):
    pod = start(cluster)
    constraints = {
        "resourceRules": [rules.on_pods("UPDATE") | {"resources": ["pods/ephemeralcontainers"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
    }
    with rules.policy(cluster, "false", "no debugging here", matchConstraints=constraints):
        wait_until(lambda: "no debugging" in refusal_to_add(cluster, pod))
        falls_back(cluster, pod, cluster.open_session(pod), "no debugging here")
        [event] = cluster.events(pod, "WitnessNotAdded")
        assert "no debugging here" in event["message"]
        assert "no debugging here" in findings(cluster)["witness"]["message"]


def test_a_pod_with_the_hosts_processes_or_under_a_rule_against_it_gets_none(cluster):
    ruled, pod = (
        start(cluster, under_rule("no-witness"), name="ruled"),
        start(cluster, build.spec(hostPID=True)),
    )
    cluster.exec(ruled, "true")
    falls_back(cluster, pod, cluster.open_session(pod), "hostPID")
    assert wait_ended(cluster, ruled)[0]["endedBy"] == "kubelet"
    assert "no witness has watched it" in status(cluster, ruled)["changes"][0]["notKnown"]
    assert witnesses(cluster, ruled) == witnesses(cluster, pod) == []


def test_a_shell_that_outlives_its_kubectl_ends_by_the_kubelets_count(cluster):
    pod = start(cluster)
    terminal = cluster.open_terminal(pod)
    wait_watched(cluster, pod)
    terminal.process.kill()
    assert wait_ended(cluster, pod)[0]["endedBy"] == "kubelet"
    assert "running" in witness_states(cluster, pod)[0]
    # With the default grace period, a witness that ignored the signal would show as killed.
    cluster.patch("pod", pod, {"metadata": {"finalizers": ["example.com/test"]}})
    cluster.cleanup.callback(cluster.patch, "pod", pod, {"metadata": {"finalizers": None}})
    cluster.kubectl("delete", "pod", name(pod), "--grace-period=600", "--wait=false")
    wait_until(lambda: cluster.get("pod", pod)["status"]["phase"] in ("Succeeded", "Failed"))


@pytest.mark.lengthy
def test_a_pod_that_is_entered_again_and_again_has_a_bounded_number(cluster):
    occupy_the_node(cluster)
    pod = start(cluster)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cluster.exec(pod, "true"), range(80)))  # more than a pod keeps unfolded
    wait_until(lambda: labels(cluster.get("pod", pod))["podshed.dev/session"] == "completed")
    assert len(witnesses(cluster, pod)) < MAX_WITNESSES

    def uses_them_up():
        cluster.exec(pod, "true")
        return len(witnesses(cluster, pod)) == MAX_WITNESSES

    wait_until(uses_them_up, timeout=240, interval=1)
    wait_until(lambda: sum("terminated" in state for state in witness_states(cluster, pod)) == MAX_WITNESSES)
    cluster.exec(pod, "true")
    assert f"has had its {MAX_WITNESSES} witnesses" in status(cluster, pod)["waitingFor"]
    holds_for(2, lambda: len(witnesses(cluster, pod)) == MAX_WITNESSES)


def test_doctor_fails_while_the_right_is_not_confined(cluster):
    def set_action(action):
        patch = {"spec": {"validationActions": [action]}}
        cluster.patch("validatingadmissionpolicybinding", "podshed-witness", patch)

    cluster.cleanup.callback(set_action, "Deny")
    set_action("Audit")
    finding = findings(cluster)["witness"]
    assert (finding["result"], "podshed-witness is not enforced" in finding["message"]) == ("failed", True)


def test_an_image_that_cannot_be_pulled_harms_nothing(cluster, installation):
    installation.upgrade({"witness": {"image": f"{REGISTRY}/absent:1"}})
    pod = start(cluster)
    falls_back(cluster, pod, cluster.open_session(pod), "the witness can't start: ")
    finding = findings(cluster)["witness"]
    assert (finding["result"], "absent:1" in finding["message"]) == ("warning", True)


def test_podsheds_own_image_will_do_and_the_notice_can_be_left_out(cluster, installation):
    installation.upgrade({"witness": {"image": installation.image, "notice": False}})
    pod = start(cluster)
    terminal = cluster.open_terminal(pod)
    wait_watched(cluster, pod)
    terminal.type("touch /tmp/made; sleep 3")
    terminal.end()
    assert "/tmp/made" in wait_changes(cluster, pod)["files"]
    assert "podshed:" not in terminal.output


def test_while_it_is_off_no_account_has_the_right_and_doctor_recommends_it(cluster, installation):
    installation.upgrade({"witness": {"enabled": False}})
    question = "auth", "can-i", "patch", "pods", "--subresource=ephemeralcontainers"
    for account in installation.list("serviceaccounts"):
        user = f"system:serviceaccount:podshed:{name(account)}"
        assert cluster.kubectl(*question, user=user, check=False).stdout.startswith("no")
    finding = findings(cluster)["witness"]
    assert (finding["result"], "witness.enabled" in finding["fix"]) == ("off", True)
    pod = start(cluster)
    cluster.exec(pod, "true")
    assert wait_ended(cluster, pod)[0]["endedBy"] == "kubelet"
    assert status(cluster, pod)["sessions"][0]["endIsBound"]
    assert witnesses(cluster, pod) == []
