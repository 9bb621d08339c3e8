import json

import pytest

from podshed.kube.client import ApiError
from podshed.marks.deferred import Deferred
from podshed.marks.dry_run import DryRun, read_dry_run
from podshed.plugin.doctor.installation import Probe
from podshed.plugin.doctor.marks import Trial, judge_marking, one_per_workload
from tests.unit.pods import pod, session


def trial(namespace, result=None, status=404, message="not found"):
    return Trial(Probe(namespace, ApiError(status, json.dumps({"message": message}).encode())), result)


PASSED = trial("shop", DryRun(2))
FORBIDDEN = trial("vault", status=403, message='User "x" cannot create resource "pods/exec"')
NO_EXEC = trial("prod", status=400, message='admission webhook "kyverno" denied the request: no exec')
WAITING = Deferred("shop", "web-1", "1", session(), "a rule")


@pytest.mark.parametrize(
    ("trials", "workloads", "deferred", "result", "words"),
    [
        ([PASSED], 2, [], "ok", "each of the 2 running"),
        ([PASSED], 900, [], "ok", "a sample of 2 of the 900"),
        ([PASSED, *(trial(n, DryRun(2, 1, "p", "no")) for n in "ab")], 6, [], "failed", "2 of 6 dry runs"),
        ([trial(n, DryRun(1, 1, "p", "no")) for n in "ab"], 2, [], "failed", "a/p, b/p: no"),
        ([PASSED], 2, [WAITING], "failed", "shop/web-1: a rule"),
        ([PASSED, trial("kube-system")], 3, [], "warning", "did not answer in kube-system"),
        ([PASSED, FORBIDDEN], 3, [], "unchecked", "none was made in vault"),
        ([NO_EXEC], 1, [], "unchecked", "no exec"),
        ([], 0, [], "unchecked", "no running pod"),
    ],
)
def test_what_was_not_tried_never_passes_for_fine(trials, workloads, deferred, result, words):
    finding = judge_marking(trials, workloads, deferred)
    assert finding.result == result
    assert words in finding.message


def test_a_user_who_may_try_nothing_is_told_of_the_missing_right():
    with pytest.raises(ApiError, match="cannot create"):
        judge_marking([FORBIDDEN], 1, [])


def test_one_pod_stands_for_its_workload_and_namespaces_take_turns():
    def owned(namespace, name, owner, **more):
        controller = {"apiVersion": "v1", "kind": "K", "name": owner, "uid": owner, "controller": True}
        return pod(namespace=namespace, name=name, uid=name, ownerReferences=[controller], **more).metadata

    pods = [
        owned("a", "leaving", "web", deletionTimestamp="2026-01-01T00:00:00Z"),
        owned("a", "web-1", "web"),
        owned("a", "web-2", "web"),
        owned("a", "db-0", "db"),
        pod(namespace="b", name="bare").metadata,
    ]
    assert [each.name for each in one_per_workload(pods)] == ["web-1", "bare", "db-0"]


def test_the_recorders_answer_survives_a_warning_header_and_a_cut_one_is_no_answer():
    answer = DryRun(3, 1, "web", 'says "no"\\ 李')
    header = f'299 - "{answer.as_warning()}"'
    assert read_dry_run(['299 - "another rule warns"', header]) == answer
    assert read_dry_run([header[:40] + '"']) is None
