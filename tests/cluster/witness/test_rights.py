"""What the evicter's token can add to a pod. Each try is a server-side dry run."""

from copy import deepcopy
from functools import partial

import pytest

from tests.cluster.harness import BUSYBOX, build, wait_until
from tests.cluster.witness.steps import EVICTER, RESTRICTED, refusal_to_add, start, witnesses

CONFINED = RESTRICTED | {"runAsUser": 1000, "runAsGroup": 1000}
ROOT = {"capabilities": {"drop": ["NET_RAW"]}}
PODS = {
    "confined": build.container("main", securityContext=CONFINED),
    "root": build.container("main", securityContext=ROOT),
    "some-user": build.spec(securityContext={"runAsNonRoot": True}, schedulerName="none"),
    "host": build.spec(hostPID=True, schedulerName="none"),
}


@pytest.fixture(scope="module")
def cluster(module_podshed, module_cluster):
    # kubectl can send this only as an update. The policy doesn't tell that from a patch.
    module_cluster.allow(EVICTER, ["update"], ["pods/ephemeralcontainers"])
    volumes = build.spec(volumes=[{"name": "data", "emptyDir": {}}])
    module_cluster.apply(build.pod("unmarked", build.unscheduled()))
    for name, modifier in PODS.items():
        if name in ("confined", "root"):
            start(module_cluster, modifier, volumes, name=name)
        else:
            module_cluster.apply(build.pod(name, modifier))
        module_cluster.exec(name, "true", check=False)
    return module_cluster


@pytest.fixture(scope="module")
def real(cluster):
    """What the evicter has added, under a name that is still free."""
    return {
        name: wait_until(lambda name=name: witnesses(cluster, name))[0] | {"name": "podshed-witness-7"}
        for name in ("confined", "root")
    }


add = partial(refusal_to_add, user=EVICTER)


def changed(witness, path, value):
    witness = place = deepcopy(witness)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        place = place[key]
    if value is None:
        del place[last]
    else:
        place[last] = value
    return witness


def aimed_at(witness, pod):
    return changed(witness, "args.8", pod)


@pytest.mark.parametrize("pod", ["confined", "root"])
def test_the_witness_itself_is_allowed(cluster, real, pod):
    assert add(cluster, pod, real[pod]) == ""


SECRET = {"secretKeyRef": {"name": "db", "key": "password"}}
FORM, FIELDS, PRIVILEGE = "fixed form", "no mounts", "no more privilege"


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("name", "debugger", "only a witness"),
        ("targetContainerName", None, "only a witness"),
        ("image", BUSYBOX.replace("latest", "other"), "witness.image"),
        ("command.3", "id", "chart's script"),
        ("command.0", "sh", "chart's script"),
        ("command", None, "chart's script"),
        *((f"args.{n}", "a[$(id)]", FORM) for n in range(11)),
        ("args.7", "2s\n", FORM),
        ("args.8", "\x1b[2J", FORM),
        ("args.10", None, FORM),
        ("args", None, FORM),
        ("env.0.value", "/proc/1/root/tmp", "no variable"),
        ("env.0", {"name": "PATH", "valueFrom": SECRET}, "no variable"),
        ("env.0.name", "ENV", "no variable"),
        (
            "env",
            [{"name": "PATH", "value": "/usr/local/libexec/podshed:/bin:/usr/bin"}, {"name": "ENV"}],
            "no variable",
        ),
        ("env", None, "no variable"),
        ("envFrom", [{"secretRef": {"name": "db"}}], FIELDS),
        ("volumeMounts", [{"name": "data", "mountPath": "/bin"}], FIELDS),
        ("workingDir", "/proc/1/root", FIELDS),
        ("stdin", True, FIELDS),
        ("tty", True, FIELDS),
        ("terminationMessagePath", "/bin/busybox", FIELDS),
        ("terminationMessagePolicy", "FallbackToLogsOnError", FIELDS),
        ("securityContext", None, PRIVILEGE),
        ("securityContext.runAsUser", 1001, PRIVILEGE),
        ("securityContext.runAsUser", None, PRIVILEGE),
        ("securityContext.runAsGroup", 0, PRIVILEGE),
        ("securityContext.allowPrivilegeEscalation", True, PRIVILEGE),
        ("securityContext.allowPrivilegeEscalation", None, PRIVILEGE),
        ("securityContext.readOnlyRootFilesystem", False, PRIVILEGE),
        ("securityContext.capabilities.add", ["SYS_PTRACE"], PRIVILEGE),
        ("securityContext.capabilities", None, PRIVILEGE),
        ("securityContext.seccompProfile", {"type": "Unconfined"}, PRIVILEGE),
        ("securityContext.seccompProfile", None, PRIVILEGE),
        ("securityContext.appArmorProfile", {"type": "Unconfined"}, PRIVILEGE),
        ("securityContext.seLinuxOptions", {"type": "spc_t"}, PRIVILEGE),
        ("securityContext.windowsOptions", {"runAsUserName": "admin"}, PRIVILEGE),
    ],
)
def test_any_other_container_is_refused(cluster, real, path, value, words):
    assert words in add(cluster, "confined", changed(real["confined"], path, value))


@pytest.mark.parametrize(
    "context",
    [
        {"capabilities": {}},
        {"capabilities": ROOT["capabilities"] | {"add": ["SYS_ADMIN"]}},
        {"privileged": True, "allowPrivilegeEscalation": True},
    ],
)
def test_a_witness_that_is_root_has_just_its_targets_capabilities(cluster, real, context):
    witness = real["root"] | {"securityContext": real["root"]["securityContext"] | context}
    assert PRIVILEGE in add(cluster, "root", witness)


def test_root_is_refused_where_the_pod_forbids_it(cluster, real):
    as_root = changed(aimed_at(real["root"], "some-user"), "securityContext.capabilities", None)
    assert PRIVILEGE in add(cluster, "some-user", as_root)
    as_user = changed(aimed_at(real["confined"], "some-user"), "securityContext.seccompProfile", None)
    assert add(cluster, "some-user", as_user) == ""


@pytest.mark.parametrize("pod", ["unmarked", "host"])
def test_a_pod_that_nobody_entered_or_that_sees_the_host_takes_none(cluster, real, pod):
    witness = changed(aimed_at(real["root"], pod), "securityContext.capabilities", None)
    assert "only a witness" in add(cluster, pod, witness)


def test_nothing_can_come_along_with_a_witness(cluster, real):
    assert "only a witness" in add(cluster, "root", real["root"], {"name": "z", "image": BUSYBOX})


def test_an_eleventh_is_refused(cluster, real):
    cluster.apply(build.pod("full", build.unscheduled()))
    cluster.exec("full", "true", check=False)
    witness = changed(aimed_at(real["root"], "full"), "securityContext.capabilities", None)
    answers = [
        add(cluster, "full", witness | {"name": f"podshed-witness-{n}"}, dry_run=False) for n in range(11)
    ]
    assert answers[:10] == [""] * 10
    assert "ten to a pod at most" in answers[10]


def test_nobody_else_can_use_a_witnesss_name_and_debugging_works_as_before(cluster, real):
    assert "kept for podshed's witnesses" in add(cluster, "root", real["root"], user=None)
    assert add(cluster, "root", {"name": "debugger", "image": BUSYBOX}, user=None) == ""
