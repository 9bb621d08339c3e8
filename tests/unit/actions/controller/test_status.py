from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from podshed.actions.controller.status import expires_at, give_up_at, status_with_pod, status_without_pod
from podshed.actions.executor.in_pod import refusal
from podshed.actions.spec import Action, ActionOutline
from podshed.kube.objects import Pod

START = datetime(2026, 1, 1, tzinfo=UTC)
RUNNING = {"running": {"startedAt": START}}


def after(seconds):
    return START + timedelta(seconds=seconds)


def action(status=None, **spec):
    fields = {
        "metadata": {},
        "spec": {"timeout": "100s", **spec},
        "status": msgspec.to_builtins(status or {}),
    }
    return msgspec.convert(fields, ActionOutline)


def pod(state=None, *, created=0, phase="Running", **container):
    containers = [{"name": "executor", "state": state, **container}] if state else []
    status = {"phase": phase, "containerStatuses": containers}
    return msgspec.convert({"metadata": {"creationTimestamp": after(created)}, "status": status}, Pod)


def exited(code, message="", reason="Error"):
    return {"terminated": {"exitCode": code, "message": message, "reason": reason, "startedAt": START}}


def truths(status):
    return {condition.type for condition in status.conditions if condition.status == "True"}


def test_the_executors_result_becomes_the_status():
    result = '{"phase": "Succeeded", "message": "done", "outputs": {"a": "1"}, "performed": true}'
    status = status_with_pod(action(), pod(exited(0, result)), after(5))
    assert (status.phase, status.message, status.outputs) == ("Succeeded", "done", {"a": "1"})
    assert (status.started_at, status.finished_at) == (START, after(5))
    assert truths(status) == {"Performed", "Finished", "Succeeded"}


@pytest.mark.parametrize(
    "killed",
    [
        pod(exited(137)),
        pod(exited(143), phase="Failed"),
        pod(exited(0, '{"phase": "Succ'), phase="Succeeded"),
        pod(phase="Failed"),
        pod(exited(137, reason="OOMKilled")),
        pod(exited(137), restartCount=20),
    ],
)
def test_a_killed_executor_fails_no_action_and_the_change_stays_on_record(killed):
    awaiting = status_with_pod(action(), pod(RUNNING, started=True), after(1))
    status = status_with_pod(action(awaiting), killed, after(2))
    assert (status.phase, status.reason, truths(status)) == ("Running", "Restarting", {"Performed"})


def test_nothing_is_written_while_nothing_changes():
    first = status_with_pod(action(), pod(RUNNING), after(1.5))
    assert status_with_pod(action(first), pod(RUNNING), after(9)) == first


def test_an_executor_that_keeps_running_out_of_memory_fails_the_action():
    status = status_with_pod(action(), pod(exited(137, reason="OOMKilled"), restartCount=2), after(1))
    assert (status.phase, status.reason) == ("Failed", "OutOfMemory")


def test_an_image_that_cannot_be_pulled_shows_and_is_waited_for_until_the_time_out():
    waiting = pod({"waiting": {"reason": "ImagePullBackOff", "message": "no \x1b[2J such image"}})
    status = status_with_pod(action(), waiting, after(99))
    assert (status.phase, status.reason) == ("Pending", "CannotStart")
    assert "ImagePullBackOff: no \\x1b[2J such image" in status.message
    status = status_with_pod(action(status), waiting, after(100))
    assert (status.phase, status.reason, truths(status)) == ("Failed", "CannotStart", {"Finished", "Failed"})


def test_the_time_out_covers_the_wait_for_a_node_over_all_pods_but_not_the_wait_for_a_place():
    def unschedulable(created):
        condition = {"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available"}
        fields = {"metadata": {"creationTimestamp": after(created)}, "status": {"conditions": [condition]}}
        return msgspec.convert(fields, Pod)

    queued = status_without_pod(action(), "Queued", "no place", after(1000))
    waiting = status_with_pod(action(queued), unschedulable(1000), after(1099))
    assert (waiting.phase, give_up_at(action(waiting), unschedulable(1050))) == ("Pending", after(1100))
    status = status_with_pod(action(waiting), unschedulable(1050), after(1100))
    assert (status.phase, status.reason) == ("Failed", "Unschedulable")
    assert status.message.endswith("0/3 nodes are available")


def test_a_slow_start_gets_five_more_minutes_and_its_executor_is_not_given_up_at_once():
    assert [status_with_pod(action(), pod(), after(at)).phase for at in (399, 400)] == ["Pending", "Failed"]
    late = pod({"running": {"startedAt": after(300)}})
    assert [status_with_pod(action(), late, after(at)).phase for at in (359, 360)] == ["Running", "Failed"]


def test_the_controller_gives_up_on_a_silent_executor_a_minute_after_the_deadline():
    assert status_with_pod(action(), pod(RUNNING), after(159)).phase == "Running"
    assert status_with_pod(action(), pod(RUNNING), after(160)).reason == "ExecutorLost"
    lost = action({"startedAt": START})
    assert status_without_pod(lost, "PodRefused", "quota", after(160)).reason == "ExecutorLost"


def test_after_an_outage_an_action_gets_one_more_executor():
    started = action({"startedAt": START})
    assert status_with_pod(started, pod(phase="Failed"), after(500)).phase == "Running"
    assert status_with_pod(started, pod(created=500), after(501)).phase == "Running"
    assert status_with_pod(started, pod(created=500, phase="Failed"), after(502)).phase == "Failed"


def test_only_a_finished_action_with_a_time_to_live_expires():
    assert expires_at(action({"finishedAt": START}, ttlSecondsAfterFinished=0)) == START
    assert expires_at(action({"finishedAt": START})) is None
    assert expires_at(action(ttlSecondsAfterFinished=0)) is None


def test_an_executor_runs_only_its_own_unfinished_action_under_that_actions_account():
    def read(**status):
        spec = {"serviceAccountName": "deployer", "action": "get", "manifest": "-"}
        return msgspec.convert({"metadata": {"uid": "u"}, "spec": spec, "status": status}, Action)

    assert refusal(read(), "u", "deployer") is None
    assert "another ResourceAction" in refusal(read(), "other", "deployer")
    assert "runs as admin" in refusal(read(), "u", "admin")
    assert refusal(read(phase="Failed"), "u", "deployer") == "the action is over"
