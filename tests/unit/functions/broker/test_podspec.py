from datetime import UTC, datetime

import msgspec
import pytest

from podshed.functions.broker.pod_manager import is_abandoned
from podshed.functions.broker.podspec import failure
from podshed.functions.broker.relay import early_pauses
from podshed.kube.objects import Pod


def pod(broker="other", created="2030-01-01T11:59:00Z", node="", annotations=None, **status):
    metadata = {
        "creationTimestamp": created,
        "labels": {"podshed.dev/function": broker},
        "annotations": {"podshed.dev/created-by": "ci"} if annotations is None else annotations,
    }
    spec = {"activeDeadlineSeconds": 600, "nodeName": node}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, Pod)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (pod(phase="Running", node="a"), False),
        (pod(phase="Pending"), False),
        (pod(phase="Succeeded"), True),
        (pod(phase="Succeeded", annotations={}), False),
        (pod(phase="Running", broker="this"), True),
        (pod(phase="Pending", created="2030-01-01T11:00:00Z"), True),
    ],
)
def test_only_pods_that_no_living_broker_can_use_are_swept(found, expected):
    assert is_abandoned(found, "this", datetime(2030, 1, 1, 12, tzinfo=UTC)) is expected


def with_state(name="function", **state):
    return pod(containerStatuses=[{"name": name, "state": state}])


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        (with_state(terminated={"reason": "OOMKilled", "exitCode": 137}), "out of memory"),
        (with_state("helper", terminated={"exitCode": 128}), "static busybox"),
        (pod(phase="Failed", reason="DeadlineExceeded"), "DeadlineExceeded"),
    ],
)
def test_a_pods_status_is_put_into_words(found, cause):
    assert cause in failure(found, "1Gi")


def test_the_kubelets_rate_limit_on_pulls_is_waited_out():
    assert (
        failure(with_state(waiting={"reason": "ErrImagePull", "message": "pull QPS exceeded"}), "1Gi") is None
    )
    backing_off = with_state(waiting={"reason": "ImagePullBackOff"})
    assert failure(backing_off, "1Gi", was_throttled=True) is None
    assert "can't pull" in failure(backing_off, "1Gi")


@pytest.mark.parametrize(("initialized_at", "first"), [(None, 0.1), (50, 0.1), (49.96, 0.06), (48, 0)])
def test_the_pause_before_the_first_exec_counts_from_when_the_pod_was_initialized(initialized_at, first):
    pauses = early_pauses(initialized_at, now=50)
    assert pauses[0] == pytest.approx(first)
    assert min(pauses[1:]) > 0
