import copy

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.keystone.admission import finish_with, warn_of_mistakes
from podshed.keystone.finish_with import sidecar_patch
from podshed.service.admission import AdmissionRequest, GroupVersionKind
from tests.unit.keystone.pods import CODES, FINISH_WITH, KEYSTONE


def task(containers, inits=()):
    def listed(names):
        return [{"name": name} if isinstance(name, str) else name for name in names]

    spec = {"restartPolicy": "Never", "containers": listed(containers), "initContainers": listed(inits)}
    return {"metadata": {"labels": {FINISH_WITH: "work"}}, "spec": spec}


def mutated(manifest):
    result = copy.deepcopy(manifest)
    for step in sidecar_patch(manifest):
        _, section, key = step["path"].split("/")
        result[section][key] = step["value"]
    return result


def init_names(manifest):
    return [container["name"] for container in manifest["spec"]["initContainers"]]


def request(kind, manifest, operation="CREATE"):
    raw = msgspec.Raw(msgspec.json.encode(manifest))
    return AdmissionRequest("uid", GroupVersionKind(kind=kind), operation, object=raw)


@given(st.permutations(["work", "a", "b"]), st.lists(st.sampled_from("xyz"), unique=True), st.booleans())
def test_the_result_is_the_same_whether_an_injector_runs_before_or_after(containers, inits, proxy_first):
    def injected(manifest):
        spec = manifest["spec"]
        spec["initContainers"].append({"name": "mesh-init"})
        spec["containers"].insert(0 if proxy_first else len(spec["containers"]), {"name": "mesh"})
        return manifest

    before = mutated(injected(task(containers, inits)))
    after = mutated(injected(mutated(task(containers, inits))))

    assert before == after
    others = [name for name in containers if name != "work"]
    assert init_names(after) == [
        *inits,
        "mesh-init",
        *(["mesh", *others] if proxy_first else [*others, "mesh"]),
    ]
    assert after["spec"]["containers"] == [{"name": "work"}]
    assert sidecar_patch(after) == []


def test_a_native_sidecar_that_is_injected_later_starts_before_the_former_containers():
    manifest = mutated(task(["work", "cache"]))
    native = {"name": "mesh", "restartPolicy": "Always", "startupProbe": {"tcpSocket": {"port": 1}}}
    manifest["spec"]["initContainers"].append(native)
    assert mutated(manifest)["spec"]["initContainers"] == [
        native,
        {"name": "cache", "restartPolicy": "Always"},
    ]


def test_a_container_that_is_injected_again_is_not_doubled():
    manifest = mutated(task(["work", "mesh"]))
    manifest["spec"]["containers"].append({"name": "mesh"})
    assert init_names(mutated(manifest)) == ["mesh"]


@pytest.mark.parametrize(
    ("startup", "own_delay", "delay"),
    [
        ({"initialDelaySeconds": 5, "periodSeconds": 2, "failureThreshold": 30}, 1, 65),
        ({"tcpSocket": {"port": 1}}, 0, 30),
        ({"periodSeconds": 1}, 600, 600),
        ({"periodSeconds": 10**6, "failureThreshold": 10**6}, 0, 2**31 - 1),
    ],
)
def test_the_time_that_a_startup_probe_allowed_goes_to_the_liveness_probe(startup, own_delay, delay):
    probes = {
        "startupProbe": startup,
        "livenessProbe": {"initialDelaySeconds": own_delay, "grpc": {"port": 1}},
    }
    manifest = task([{"name": "work", **probes}, {"name": "cache", "futureField": [1], **probes}])

    spec = mutated(manifest)["spec"]

    liveness = {"initialDelaySeconds": delay, "grpc": {"port": 1}}
    assert spec["initContainers"] == [
        {"name": "cache", "futureField": [1], "restartPolicy": "Always", "livenessProbe": liveness}
    ]
    assert spec["containers"] == [{"name": "work", **probes}]


def test_a_pod_with_nothing_but_its_worker_is_left_alone():
    assert sidecar_patch(task(["work"], ["setup"])) == []


async def test_only_a_pod_that_is_being_created_is_patched():
    manifest = task(["work", "proxy"])
    assert (await finish_with(request("Pod", manifest))).json_patch
    assert not (await finish_with(request("Pod", manifest, "UPDATE"))).json_patch


async def test_a_label_on_a_cron_jobs_job_template_is_misplaced():
    job = {"metadata": {"labels": {FINISH_WITH: "work"}}, "spec": {"template": {}}}
    (warning,) = (await warn_of_mistakes(request("CronJob", {"spec": {"jobTemplate": job}}))).warnings
    assert "Move it to the pod template" in warning


async def test_warnings_are_bounded_and_refuse_nothing():
    notes = {f"{CODES}c{number}": "any" for number in range(500)}
    manifest = {
        "metadata": {"labels": {KEYSTONE: "work"}, "annotations": notes},
        "spec": task(["work"])["spec"],
    }
    verdict = await warn_of_mistakes(request("Pod", manifest))
    assert (verdict.refusal, len(verdict.warnings), verdict.warnings[-1]) == ("", 11, "podshed: and 490 more")
