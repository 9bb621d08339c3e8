"""A restart that somebody has asked for is no exit, and the next real exit still is."""

import pytest

from devtools.components import has_feature
from tests.cluster.harness import build, holds_for, wait_until
from tests.cluster.keystone.guards import guard, is_untouched, make_exit, restarted, wait_until_settled

pytestmark = pytest.mark.usefixtures("podshed")


def survives_and_then_goes(cluster, pod):
    restarted(cluster, pod)
    holds_for(2, lambda: is_untouched(cluster, pod))
    make_exit(cluster, pod, 1)
    cluster.wait_evicted(pod)


def started(cluster, *modifiers):
    cluster.apply(build.deployment("web", *modifiers))
    [pod] = cluster.ready_pods("web")
    wait_until_settled(pod)
    return pod


@pytest.mark.may_skip("Kubernetes before 1.34 has no restart rules")
def test_an_exit_that_a_restart_rule_covers(cluster):
    if not has_feature("ContainerRestartRules"):
        pytest.skip("this Kubernetes has no restart rules")
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}
    pod = started(cluster, guard(restartPolicy="Never", restartPolicyRules=[rule]))
    make_exit(cluster, pod, 42)
    survives_and_then_goes(cluster, pod)


@pytest.mark.may_skip("Kubernetes before 1.33 can't resize a pod")
def test_a_resize_that_restarts_the_keystone(cluster):
    if "pods/resize" not in cluster.kubectl("get", "--raw=/api/v1").stdout:
        pytest.skip("this Kubernetes can't resize a pod")
    policy = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    pod = started(cluster, guard(resizePolicy=policy, resources={"limits": {"memory": "64Mi"}}))
    more = {"name": "guard", "resources": {"limits": {"memory": "96Mi"}}}
    cluster.patch("pod", pod, {"spec": {"containers": [more]}}, "--subresource=resize", "--type=strategic")
    survives_and_then_goes(cluster, pod)


def test_a_new_image_for_the_keystone(cluster):
    pod = started(cluster, guard())
    digest = wait_until(lambda: pod["status"]["containerStatuses"][0]["imageID"])
    cluster.kubectl("set", "image", f"pod/{pod['metadata']['name']}", f"guard={digest}")
    survives_and_then_goes(cluster, pod)
