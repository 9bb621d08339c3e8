"""Whatever stops an eviction shows in `blocked`, and is retried at a decent pace."""

from datetime import datetime
from itertools import pairwise

import pytest

from tests.cluster.eviction.steps import PLAIN, hold, in_time, taint, wait_blocked
from tests.cluster.harness import audit_log, build, rules, run, wait_until

pytestmark = pytest.mark.usefixtures("podshed")


def guarding_evictions(cluster, answer):
    hook = {
        "name": "guard.example.com",
        "rules": [rules.on_pods("CREATE") | {"resources": ["pods/eviction"]}],
    }
    return rules.webhook(cluster, "ValidatingWebhookConfiguration", cluster.namespace, hook, answer)


def denial(code):
    return {"allowed": False, "status": {"code": code, "message": "a backup is running"}}


def wait_until_consulted(cluster, pod, requests):
    wait_until(lambda: cluster.evict(pod, dry_run=True, check=False) and requests)


@pytest.mark.parametrize("code", [429, 500])
def test_a_webhooks_refusal_takes_the_place_of_the_last_cause(cluster, code):
    [pod], requests = cluster.start(PLAIN), []
    with guarding_evictions(cluster, lambda request: requests.append(request) or denial(code)):
        wait_until_consulted(cluster, pod, requests)
        hold(cluster, pod, in_time(seconds=6))
        taint(cluster, pod)
        wait_blocked(cluster, pod, "a backup is running")
        wait_until(lambda: any("guard" in each["message"] for each in cluster.events(pod, "EvictionBlocked")))
    cluster.wait_evicted(pod)


def test_an_eviction_that_is_refused_only_in_earnest_is_retried_ever_more_slowly(cluster):
    [pod], requests = cluster.start(PLAIN), []

    def answer(request):
        requests.append(request)
        return {"allowed": True} if request["dryRun"] else denial(429)

    def tries():
        calls = (
            each for each in audit_log(cluster.namespace, "eviction") if "dryRun" not in each["requestURI"]
        )
        return [datetime.fromisoformat(each["requestReceivedTimestamp"]) for each in calls]

    with guarding_evictions(cluster, answer):
        wait_until_consulted(cluster, pod, requests)
        taint(cluster, pod)
        times = wait_until(lambda: len(found := tries()) >= 4 and found[:4])
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    assert all(gap >= least for gap, least in zip(gaps, (1, 2, 4), strict=True)), gaps
    cluster.wait_evicted(pod)


def test_a_quota_that_stops_the_replacement_is_named(cluster):
    [pod] = cluster.start(build.deployment("web"))
    cluster.kubectl("create", "quota", "tight", "--hard=pods=1")
    wait_until(lambda: cluster.get("resourcequota", "tight")["status"].get("used"))
    taint(cluster, pod)
    wait_blocked(cluster, pod, "can't be created: exceeded quota: tight")


def test_standing_down_without_the_right_says_so(cluster):
    nobody = {"KUBECONFIG": str(cluster.kubeconfig("nobody"))}
    done = run("podshed", "evicter", "--stand-down", "--namespace", "podshed", env=nobody, check=False)
    assert done.returncode != 0
    assert 'cannot get resource "leases"' in done.stdout + done.stderr
