"""What the tests of the witness do over and over."""

import json
from datetime import datetime

from tests.cluster.eviction.steps import under_rule
from tests.cluster.harness import build, name_of, sessions, wait_until
from tests.cluster.plugin.driving import reports

SETTLE = 5
EVICTER = "system:serviceaccount:podshed:podshed-evicter"
MARK_ONLY = under_rule("mark")
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def start(cluster, *modifiers, name="web"):
    """A pod that has no owner, and so stays."""
    return cluster.start(build.pod(name, *modifiers))[0]


def occupy_the_node(cluster):
    """While this shell is open, the kubelet's count ends no exec. Gives its pod."""
    [pod] = cluster.start(build.deployment("forgotten"))
    cluster.open_session(pod)
    return pod


def witnesses(cluster, pod):
    return cluster.get("pod", pod)["spec"].get("ephemeralContainers", [])


def refusal_to_add(cluster, pod, *containers, user=None, dry_run=True):
    """What the API server says to these ephemeral containers. Nothing, if it takes them."""
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/{name_of(pod)}/ephemeralcontainers"
    body = cluster.get("pod", pod)
    del body["metadata"]["resourceVersion"]
    body["spec"].setdefault("ephemeralContainers", []).extend(containers)
    arguments = "replace", "--raw", path + "?dryRun=All" * dry_run, "--filename=-"
    answer = cluster.kubectl(*arguments, stdin=json.dumps(body), user=user, check=False)
    return answer.stderr if answer.returncode else ""


def witness_states(cluster, pod):
    statuses = cluster.get("pod", pod)["status"].get("ephemeralContainerStatuses", [])
    return [status["state"] for status in statuses]


def wait_watched(cluster, pod, count=1):
    wait_until(lambda: sum("running" in state for state in witness_states(cluster, pod)) == count)


def records(cluster, pod):
    """Oldest first."""
    return sorted(sessions(cluster.get("pod", pod)).values(), key=lambda record: record["started"])


def wait_ended(cluster, pod):
    def all_ended():
        found = records(cluster, pod)
        assert all("ended" in record for record in found), (found, witness_states(cluster, pod))
        return found

    return wait_until(all_ended)


def time_of(record, key):
    return datetime.fromisoformat(record[key])


def status(cluster, pod):
    return reports(cluster, name_of(pod))[name_of(pod)]


def wait_changes(cluster, pod):
    """Of the one container that was entered, once no witness runs and one has looked at its files."""

    def has_reported():
        states = witness_states(cluster, pod)
        assert sum("terminated" in state for state in states) == len(witnesses(cluster, pod)), states
        return any('"walk"' in state["terminated"].get("message", "") for state in states)

    wait_until(has_reported)
    [changes] = status(cluster, pod)["changes"]
    return changes
