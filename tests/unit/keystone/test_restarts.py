import msgspec
import pytest

from podshed.keystone.exits import first_exit
from podshed.kube.objects import Pod
from tests.unit.keystone.pods import CODES, at, container, ended, pod

RESTART = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]


def counts(code=143, *, guard=None, changes=(), generation=2, reason="Error", **options):
    """The guard ran from second 10 to second 60."""
    subject = pod(container("main"), container("guard", last=ended(code, since=10, reason=reason)), **options)
    manifest = msgspec.to_builtins(subject)
    manifest["spec"]["containers"][1].update(guard or {})
    manifest["metadata"] |= {"creationTimestamp": at(0), "generation": generation, "managedFields": changes}
    return first_exit(msgspec.convert(manifest, Pod)) is not None


def change(when, fields, name="guard", subresource=""):
    owned = {"f:spec": {"f:containers": {f'k:{{"name":"{name}"}}': fields}}}
    return {"time": at(when), "subresource": subresource, "fieldsV1": owned}


def resize(when, resource="memory", **options):
    return change(
        when, {"f:resources": {"f:limits": {".": {}, f"f:{resource}": {}}}}, subresource="resize", **options
    )


@pytest.mark.parametrize(
    ("operator", "code", "codes", "expected"),
    [
        ("In", 42, "any", False),
        ("In", 42, "failure", False),
        ("In", 1, "any", True),
        ("NotIn", 1, "any", False),
        ("NotIn", 0, "any", False),
        ("NotIn", 42, "any", True),
        ("In", 42, "42", True),
    ],
)
def test_only_a_listed_code_overrules_a_restart_rule(operator, code, codes, expected):
    rules = [{"action": "Restart", "exitCodes": {"operator": operator, "values": [42]}}]
    guard = {"restartPolicy": "Never", "restartPolicyRules": rules}
    assert counts(code, guard=guard, annotations={CODES + "guard": codes}) is expected


def test_a_containers_own_restart_policy_wins_over_the_pods():
    assert not counts(1, guard={"restartPolicy": "OnFailure"}, policy="Never")
    assert counts(1, guard={"restartPolicy": "Never"}, policy="OnFailure")


@pytest.mark.parametrize(
    ("status", "since", "expected"), [("True", 59, False), ("False", 62, False), ("False", 9, True)]
)
def test_a_keystone_that_is_restarted_with_all_the_others_has_not_exited(status, since, expected):
    condition = {"type": "AllContainersRestarting", "status": status, "lastTransitionTime": at(since)}
    assert counts(137, conditions=[condition]) is expected
    assert not counts(137, reason="RestartingAllContainers")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([resize(59)], False),
        ([resize(70)], False),  # a second resize has replaced the time of the first
        ([resize(10)], False),
        ([resize(9)], True),
        ([resize(59, "cpu")], True),
        ([resize(59, name="main")], True),
        ([change(59, {"f:image": {}})], False),
        ([change(0, {"f:image": {}})], True),
        ([change(59, {"f:image": {}}, "main")], True),
    ],
)
def test_a_resize_or_a_new_image_explains_the_end_of_the_run_that_it_met(changes, expected):
    assert counts(guard={"resizePolicy": RESTART}, changes=changes) is expected


def test_a_change_that_restarts_nothing_explains_nothing():
    assert counts(changes=[resize(59)])
    assert counts(1, guard={"resizePolicy": RESTART}, changes=[resize(10)])
    assert counts(changes=[change(59, {"f:image": {}})], generation=1)
