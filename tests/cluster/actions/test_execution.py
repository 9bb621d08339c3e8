"""Awaiting, and taking over from a killed executor. It runs in this process, so a test knows where it is."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from podshed.actions.executor import following, target, writes
from tests.cluster.actions.support import account, action, cactus, cactus_crd, config_map, execute, setter
from tests.cluster.harness import build, labels

PERFORMED = {
    "conditions": [
        {"type": "Performed", "status": "True", "reason": "Awaiting", "lastTransitionTime": datetime.now(UTC)}
    ]
}


@pytest.fixture(scope="module")
def here(module_cluster):
    return module_cluster


@pytest.fixture
def never_polls(monkeypatch):
    monkeypatch.setattr(following, "POLL_SECONDS", 3600)


@pytest.mark.parametrize("verbs", [["get", "watch"], ["get", "watch", "list"]])
async def test_a_watch_sees_even_a_state_that_has_passed(here, never_polls, verbs):
    name = "-".join(verbs)
    here.apply(config_map(name, state="new"))
    here.allow(account(here, name), verbs, ["configmaps"])
    conditions = {"successCondition": "data.state == done", "failureCondition": "data.state == broken"}
    wait = action(name, "get", config_map(name), **conditions)

    result = await execute(here, wait, as_account=name, meanwhile=setter(here, name, "broken", "done"))

    assert result.message.endswith("met the failure condition data.state == broken: data.state is broken")


@pytest.mark.parametrize(("verbs", "poll_seconds"), [(["get", "watch"], 1), (["get", "watch", "list"], 3600)])
async def test_an_object_older_than_the_servers_memory_is_still_awaited(
    here, verbs, poll_seconds, monkeypatch
):
    monkeypatch.setattr(following, "POLL_SECONDS", poll_seconds)
    name = "old-" + "-".join(verbs)
    here.apply(config_map(name, state="new"))
    here.allow(account(here, name), verbs, ["configmaps"])
    get = target.Target.get

    async def get_long_unchanged(self):
        return writes.with_metadata(await get(self), resourceVersion="1")

    monkeypatch.setattr(target.Target, "get", get_long_unchanged)
    kind = [{"name": "kind", "jsonPath": "{.kind}"}]
    wait = action(name, "get", config_map(name), successCondition="data.state == done", outputs=kind)

    result = await execute(here, wait, as_account=name, meanwhile=setter(here, name, "done"))

    assert result.outputs == {"kind": "ConfigMap"}, result


async def test_an_account_that_may_only_get_polls(here):
    here.apply(config_map("polled", state="new"))
    here.allow(account(here, "getter"), ["get"], ["configmaps"])
    wait = action("polled", "get", config_map("polled"), successCondition="data.state == done")
    result = await execute(here, wait, as_account="getter", meanwhile=setter(here, "polled", "done"))
    assert result.phase == "Succeeded", result


async def test_status_from_before_the_change_does_not_count(cluster):
    await execute(
        cluster, action("plant", "create", cactus_crd(cluster), cactus(cluster, "a", spec={"arms": 1}))
    )

    def report(generation, ready, reason):
        status = {"observedGeneration": generation, "conditions": [{"type": "Ready", "status": ready}]}
        kind = f"cacti.{cluster.namespace}.example.com"
        cluster.patch(kind, "a", {"status": {**status, "reason": reason}}, "--subresource=status")

    report(1, "True", "old")
    grow = action(
        "grow",
        "apply",
        cactus(cluster, "a", spec={"arms": 2}),
        successCondition="status.conditions[type=Ready].status == True",
        failureCondition="status.reason == wilted",
        outputs=[{"name": "reason", "jsonPath": "{.status.reason}"}],
    )
    result = await execute(
        cluster, grow, meanwhile=lambda: (report(1, "False", "wilted"), report(2, "True", "new"))
    )
    assert result.outputs == {"reason": "new"}, result


async def test_a_deleted_object_fails_with_the_last_value_though_another_takes_its_name(here, never_polls):
    def change_and_recreate():
        setter(here, "doomed", "half")()
        here.kubectl("delete", "configmap", "doomed")
        here.apply(config_map("doomed", state="done"))

    wait = action("doomed", "create", config_map("doomed"), successCondition="data.state == done")
    result = await execute(here, wait, meanwhile=change_and_recreate)
    assert (
        result.message == "ConfigMap doomed was deleted while it was awaited. Last seen: data.state is half"
    )


async def test_an_executor_that_starts_after_the_deadline_looks_once_more(here):
    here.apply(config_map("late", state="slow"))
    late = {**PERFORMED, "startedAt": datetime.now(UTC) - timedelta(hours=1)}

    def wait(state):
        manifest = action("late", "get", config_map("late"), successCondition=f"data.state == {state}")
        return execute(here, manifest, status=late)

    met, unmet = await asyncio.gather(wait("slow"), wait("done"))
    assert met.phase == "Succeeded", met
    assert unmet.message == "timed out after 90s waiting for ConfigMap late. Last seen: data.state is slow"


async def test_delete_waits_for_finalizers_and_takes_a_jobs_pods_along(here):
    job = build.job("held", build.unscheduled())
    here.apply({**job, "metadata": {"name": "held", "finalizers": ["example.com/hold"]}})
    held = asyncio.Event()
    deleting = asyncio.create_task(execute(here, action("held", "delete", job), meanwhile=held.set))
    await held.wait()

    assert not (await asyncio.wait([deleting], timeout=1))[0]
    assert here.get("job", "held")["metadata"]["finalizers"] == ["example.com/hold"], "no finalizer to orphan"
    here.patch("job", "held", {"metadata": {"finalizers": None}})
    assert (await deleting).phase == "Succeeded"


async def test_executors_of_one_action_create_one_object_between_them(here):
    named = config_map("once")
    generated = writes.with_metadata(config_map("once-"), labels={"made": "once"})
    manifest = action(
        "once", "create", named, generated, outputs=[{"name": "n", "jqFilter": ".metadata.name"}]
    )

    results = [*await asyncio.gather(execute(here, manifest), execute(here, manifest))]
    results.append(await execute(here, manifest))

    [made] = here.list("configmaps", "made=once")
    assert [result.outputs for result in results] == [{"n": made["metadata"]["name"]}] * 3, results


async def test_a_generated_name_that_is_taken_is_passed_over(here):
    taken, spare, _ = writes.generated_names("clash-", "clash/0")
    here.apply(config_map(taken))
    manifest = action("clash", "create", config_map("clash-"), successCondition="kind")
    for status in (None, None, PERFORMED):
        assert f"ConfigMap {spare};" in (await execute(here, manifest, status=status)).message


async def test_a_json_patch_appends_once_even_if_another_action_comes_between(here):
    here.apply(build.pod("appended", build.unscheduled(), build.spec(tolerations=[{"key": "first"}])))

    def append(key):
        add = {"op": "add", "path": "/spec/tolerations/-", "value": {"key": key}}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "appended"}, "patch": [add]}
        return execute(here, action(key, "patch", pod, mergeStrategy="json"))

    results = [*await asyncio.gather(append("a"), append("a")), await append("b"), await append("a")]

    assert {result.phase for result in results} == {"Succeeded"}, results
    keys = [toleration["key"] for toleration in here.get("pod", "appended")["spec"]["tolerations"]]
    assert [key for key in keys if "/" not in key] == ["first", "a", "b"]


@pytest.mark.parametrize("verb", ["apply", "replace", "patch"])
async def test_a_second_executor_does_not_undo_what_somebody_did_since(here, verb):
    here.apply(config_map(verb, state="before"))
    manifest = action(verb, verb, config_map(verb, state="ours"))
    await execute(here, manifest, meanwhile=setter(here, verb, "theirs"))

    assert (await execute(here, manifest)).phase == "Succeeded"
    assert here.get("configmap", verb)["data"] == {"state": "theirs"}


async def test_a_stale_resource_version_in_the_manifest_fails_the_action(here):
    here.apply(config_map("locked", state="theirs"))
    stale = writes.with_metadata(config_map("locked", state="ours"), resourceVersion="1")
    assert "the object has been modified" in (await execute(here, action("locked", "patch", stale))).message


async def test_a_second_executor_does_not_delete_a_successor(here):
    here.apply(writes.with_metadata(config_map("successor"), labels={"generation": "second"}))
    created = datetime.now(UTC) - timedelta(hours=1)
    result = await execute(
        here, action("successor", "delete", config_map("successor")), creationTimestamp=created
    )
    assert "newer than this action" in result.message
    assert labels(here.get("configmap", "successor")) == {"generation": "second"}


async def test_an_object_that_went_between_two_executors_is_not_created_again(here):
    manifest = action("went", "create", config_map("went"), successCondition="data.done")
    result = await execute(here, manifest, status=PERFORMED)
    assert result.message == "ConfigMap went was deleted while no executor was running"
    assert here.get("configmap", "went") is None


async def test_an_owner_reference_is_refused_where_kubernetes_would_not_honour_it(here):
    elsewhere = writes.with_metadata(config_map("stray"), namespace="default")
    unscoped = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{here.namespace}-stray"}}
    for document, words in ((elsewhere, "would collect"), (unscoped, "has no namespace")):
        manifest = action("stray", "create", config_map("stray"), document, setOwnerReference=True)
        assert words in (await execute(here, manifest)).message
    assert here.get("configmap", "stray") is None
