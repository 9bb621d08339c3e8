import json
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from podshed.keystone.exits import first_exit, with_exit
from podshed.kube.objects import Pod
from podshed.marks.pod import cleared, read_marks
from podshed.marks.records import KeystoneExit
from tests.unit.keystone.pods import CODES, FINISH_WITH, KEYSTONE, at, container, ended, pod, running

# Each status that a kubelet 1.34 reported after each of these events.
RECORDED = json.loads(Path(__file__).with_name("recorded_statuses.json").read_text())
REAL_EXITS = {"exit of the only container": 143, "exit beside another container": 143, "out of memory": 137}

MAIN = container("main")


def code_found(subject):
    found = first_exit(subject)
    return found and found.exit_code


@pytest.mark.parametrize("event", RECORDED)
def test_every_recorded_status_is_judged_rightly_on_its_own(event):
    assert RECORDED[event]
    for manifest in RECORDED[event]:
        name = "guard" if "guard" in json.dumps(manifest["spec"]) else "main"
        manifest["metadata"]["labels"] = {KEYSTONE: name}
        manifest["metadata"]["annotations"] = {CODES + name: "0,137,143"}
        assert code_found(msgspec.convert(manifest, Pod)) == REAL_EXITS.get(event)


@pytest.mark.parametrize(
    ("kind", "policy", "codes", "counted"),
    [
        ("regular", "Always", None, [0, 1, 42]),
        ("regular", "Always", "failure", [1, 42]),
        ("regular", "Always", "0,42", [0, 42]),
        ("sidecar", "Always", "any", [0, 1, 42]),
        ("init", "Always", None, [1, 42]),
        ("init", "Always", "0,42", [42]),
        ("regular", "Never", None, [0, 1, 42]),
        ("regular", "OnFailure", None, [0]),
        ("sidecar", "OnFailure", "failure", []),
        ("init", "OnFailure", "42", [42]),
        ("regular", "Always", "forty-two", []),
    ],
)
def test_which_exit_codes_count(kind, policy, codes, counted):
    def counts(code):
        notes = {CODES + "guard": codes} if codes else {}
        return first_exit(
            pod(MAIN, container("guard", ended(code), kind=kind), policy=policy, annotations=notes)
        )

    assert [code for code in (0, 1, 42) if counts(code)] == counted


def test_the_earliest_exit_of_several_keystones_is_the_cause():
    guards = container("guard", ended(1, 90)), container("second", ended(2, 80), ended(3, 70))
    subject = pod(container("main", ended(4, 60)), *guards, annotations={CODES + "second": "any"})
    assert first_exit(subject) == KeystoneExit("second", 3, at(70))


def test_a_label_that_names_no_container_switches_further_keystones_off():
    notes = {CODES + "guard": "any"}
    for labels in ({KEYSTONE: "gaurd"}, {KEYSTONE: ""}, {}):
        assert first_exit(pod(MAIN, container("guard", ended(1)), labels=labels, annotations=notes)) is None


@pytest.mark.parametrize(("code", "reason"), [(255, "Unknown"), (137, "ContainerStatusUnknown")])
def test_a_container_that_was_lost_in_a_reboot_did_not_exit(code, reason):
    assert first_exit(pod(container("guard", running(70), ended(code, reason=reason)))) is None


def test_a_container_that_the_kubelet_stops_with_its_pod_did_not_exit():
    def disrupted(reason):
        condition = {"type": "DisruptionTarget", "status": "True", "reason": reason}
        return pod(MAIN, container("guard", ended(143)), conditions=[condition])

    assert first_exit(disrupted("TerminationByKubelet")) is None
    assert first_exit(disrupted("EvictionByEvictionAPI")), "a deletion that didn't happen is no excuse"


@pytest.mark.parametrize(
    ("containers", "policy"),
    [
        pytest.param([container("guard", ended(143, 5))], "Always", id="not yet restarted"),
        pytest.param(
            [container("guard", running(31), ended(143, 5)), container("main", running(29))],
            "Always",
            id="a slow pull",
        ),
        pytest.param([container("guard", running(31), ended(1, 2))], "Always", id="gave up at once"),
        pytest.param(
            [container("guard", running(31), ended(137, 5, reason="OOMKilled"))], "Always", id="OOM"
        ),
        pytest.param(
            [container("guard", running(31), ended(143, 5), kind="sidecar"), container("main", running(32))],
            "Never",
            id="Never",
        ),
    ],
)
def test_an_exit_before_the_first_sandbox_was_reported_counts(containers, policy):
    assert first_exit(pod(*containers, policy=policy, sandbox=30))


def test_an_exit_in_a_new_sandbox_counts():
    guard = container("guard", ended(1, 80, since=62), ended(143))
    assert code_found(pod(container("main", running(62), ended(0)), guard, sandbox=62)) == 1


def test_without_the_sandboxs_condition_containers_that_ended_together_did_not_exit():
    guard = container("guard", running(62), ended(143))
    assert first_exit(pod(container("main", running(62), ended(143)), guard, sandbox=None)) is None
    assert first_exit(pod(MAIN, guard, sandbox=None))


@pytest.mark.parametrize(
    ("work", "policy", "counts"),
    [
        (running(), "Never", True),
        (ended(0, 61), "Never", True),
        (ended(0, 60), "Never", False),
        (ended(1, 50), "Never", False),
        (ended(1, 50), "OnFailure", True),
        (ended(0, 50), "Always", True),
    ],
)
def test_an_exit_counts_only_while_the_work_still_runs(work, policy, counts):
    subject = pod(container("main", work), container("guard", ended(0, 60), kind="sidecar"), policy=policy)
    assert bool(first_exit(subject)) == counts


def test_the_end_of_the_work_itself_is_no_exit():
    done = container("guard", ended(0))
    assert first_exit(pod(done, container("proxy", kind="sidecar"), policy="Never")) is None
    labels = {KEYSTONE: "guard", FINISH_WITH: "guard"}
    assert first_exit(pod(done, container("proxy"), policy="Never", labels=labels)) is None


def test_an_exit_becomes_a_taint_that_outlasts_the_status():
    killed = pod(MAIN, container("guard", ended(137, reason="OOMKilled")))
    marks = with_exit(killed, read_marks(killed.metadata))

    assert (marks.taint, marks.reason) == (
        "evict",
        "keystone container guard exited with code 137 (out of memory)",
    )
    assert with_exit(pod(), marks) == marks
    assert with_exit(pod(), replace(marks, taint="mark")) == marks


def test_an_earlier_taints_reason_is_not_lost():
    labels, notes = {KEYSTONE: "guard", "podshed.dev/taint": "mark"}, {"podshed.dev/reason": "CVE-1"}
    subject = pod(MAIN, container("guard", ended(1)), labels=labels, annotations=notes)
    marks = with_exit(subject, read_marks(subject.metadata))
    assert (marks.taint, marks.reason) == (
        "evict",
        "keystone container guard exited with code 1; already tainted: CVE-1",
    )


def test_clearing_forgives_earlier_exits_only():
    once, twice = (
        pod(MAIN, container("guard", state, ended(1, 60))) for state in (running(61), ended(2, 80))
    )
    marks = cleared(once.metadata, at(70))
    assert with_exit(once, marks) == marks
    assert with_exit(twice, marks).state.keystone.exit_code == 2
