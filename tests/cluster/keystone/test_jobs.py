"""In a Job, a keystone's exit fails the pod; `finish-with` lets it complete."""

import pytest

from tests.cluster.harness import build, holds_for, wait_until
from tests.cluster.keystone.guards import (
    FINISH_WITH,
    OBEDIENT,
    guard,
    is_untouched,
    logs,
    make_exit,
    outcome,
    restarted,
    said,
    status_of,
)

pytestmark = pytest.mark.usefixtures("podshed")

NATIVE = {"init": True, "restartPolicy": "Always"}
IGNORE_DISRUPTIONS = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
# It exits with 0 on SIGTERM, which after an eviction would pass for success.
WORK = build.container("main", f"echo working; {OBEDIENT}")


def test_an_exit_fails_the_pod_keeps_its_logs_and_counts_against_the_backoff_limit(cluster):
    cluster.apply(
        build.job("plain", WORK, guard(), backoffLimit=0, podFailurePolicy=IGNORE_DISRUPTIONS),
        build.job("native", WORK, guard(**NATIVE), backoffLimit=1),
    )
    pods = {name: cluster.ready_pods(name)[0] for name in ("plain", "native")}

    for pod in pods.values():
        wait_until(lambda pod=pod: "working" in logs(cluster, pod, "main"))
        make_exit(cluster, pod, 0)

    assert outcome(cluster, "plain") == "Failed"
    assert len(cluster.list("pods", "app=plain")) == 1
    assert "container guard exited with code 0" in said(cluster, "plain", "KeystoneFailedPod")
    (retry,) = cluster.ready_pods("native", other_than=[pods["native"]])
    make_exit(cluster, retry, 0, "main")
    assert outcome(cluster, "native") == "Complete"
    assert cluster.get("job", "native")["status"]["failed"] == 1
    assert is_untouched(cluster, retry), "stopping the guard after the work is no exit"
    for pod in pods.values():
        assert cluster.current(pod)["status"]["phase"] == "Failed"
        assert "working" in logs(cluster, pod, "main")


def test_under_on_failure_only_a_listed_code_overrules_the_kubelet(cluster):
    on_failure = build.spec(restartPolicy="OnFailure")
    cluster.apply(
        build.job("plain", guard(), on_failure),
        build.job("listed", guard(codes="42"), on_failure),
    )
    (plain,), (listed,) = cluster.ready_pods("plain"), cluster.ready_pods("listed")

    for pod in (plain, listed):
        make_exit(cluster, pod, 42)

    wait_until(lambda: cluster.get("job", "listed")["status"].get("failed") == 1)
    assert cluster.current(listed)["status"]["reason"] == "DeadlineExceeded"
    restarted(cluster, plain)
    holds_for(1, lambda: is_untouched(cluster, plain))


def test_a_job_ends_with_its_workers_result_and_its_sidecars_get_their_grace_period(cluster):
    def job(name, code, *modifiers):
        return build.job(
            name,
            build.labelled({FINISH_WITH: "main"}),
            build.container(
                "main", f"until nc 127.0.0.1 80 </dev/null; do sleep 0.2; done; echo done; exit {code}"
            ),
            build.container(
                "proxy",
                "trap 'sleep 2; echo drained; exit 9' TERM; httpd -f & wait",
            ),
            build.spec(terminationGracePeriodSeconds=30),
            *modifiers,
            backoffLimit=0,
        )

    cluster.apply(
        job("good", 0),
        job("bad", 5),
        job("guarded", 0, guard()),
        job("retrying", 0, build.spec(restartPolicy="OnFailure")),
    )

    for name, result in {
        "good": "Complete",
        "bad": "Failed",
        "guarded": "Complete",
        "retrying": "Complete",
    }.items():
        assert outcome(cluster, name) == result
        (pod,) = cluster.list("pods", f"app={name}")
        assert status_of(pod, "main")["state"]["terminated"]["exitCode"] == (5 if name == "bad" else 0)
        assert "done" in logs(cluster, pod, "main")
        wait_until(lambda pod=pod: "drained" in logs(cluster, pod, "proxy"))
        assert is_untouched(cluster, pod)
