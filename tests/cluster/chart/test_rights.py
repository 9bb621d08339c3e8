"""What podshed's accounts may do, and who may call the recorder."""

import pytest

from tests.cluster.harness import build, sessions

ACCOUNTS = [f"system:serviceaccount:podshed:podshed-{name}" for name in ("recorder", "evicter", "metrics")]
NOBODY_MAY = [
    "get secrets --namespace=kube-system",
    "list secrets --namespace=podshed",
    "get secrets/other --namespace=podshed",
    "create pods",
    "delete pods",
    "create pods --subresource=exec",
    "get pods --subresource=exec",
    "get pods --subresource=log",
    "patch pods --subresource=status",
    "update pods --subresource=ephemeralcontainers",
    "patch deployments",
    "impersonate users",
    "impersonate serviceaccounts",
    "get nodes --subresource=proxy",
    "create serviceaccounts/podshed-recorder --subresource=token --namespace=podshed",
    "patch configmaps/podshed-policy --namespace=podshed",
    "patch validatingwebhookconfigurations/other",
    "clear marks.podshed.dev",
]


def may(cluster, user, question):
    answer = cluster.kubectl("auth", "can-i", *question.split(), user=user, check=False)
    assert answer.stdout.startswith(("yes", "no")), answer.stderr
    return answer.returncode == 0


@pytest.mark.parametrize("account", ACCOUNTS)
def test_no_account_reads_secrets_enters_or_creates_pods_or_impersonates(podshed, module_cluster, account):
    assert [question for question in NOBODY_MAY if may(module_cluster, account, question)] == []


def test_only_the_evicter_may_add_a_witness(podshed, module_cluster):
    question = "patch pods --subresource=ephemeralcontainers"
    assert [account for account in ACCOUNTS if may(module_cluster, account, question)] == [ACCOUNTS[1]]


def test_the_token_that_kubelets_see_reads_node_metrics_and_nothing_else(podshed):
    def rights(user):
        listing = podshed.kubectl("auth", "can-i", "--list", "--no-headers", user=user).stdout
        return {" ".join(line.split()) for line in listing.splitlines()}

    assert rights(ACCOUNTS[2]) - rights("system:serviceaccount:podshed:nobody") == {
        "nodes/metrics [] [] [get]"
    }


def test_a_review_without_the_key_that_helm_made_up_records_nothing(podshed, cluster):
    cluster.apply(build.pod("web", build.unscheduled()))
    post, recorder = podshed.reviewer(cluster.namespace, "web"), podshed.pods("recorder")[0]
    for path in ("/sessions", "/sessions/strict", "/sessions/key-" + "a" * 32):
        assert post(recorder, path) == 403
    assert not sessions(cluster.get("pod", "web"))
    assert post(recorder) == 200
    assert sessions(cluster.get("pod", "web"))
