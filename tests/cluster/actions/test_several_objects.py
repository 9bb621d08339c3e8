"""Actions on several documents, and on whatever a selector matches."""

from datetime import UTC, datetime, timedelta

import pytest

from podshed.actions.executor import following
from tests.cluster.actions.support import account, action, config_map, execute, setter
from tests.cluster.harness import build, name_of

MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}
STATES = {"successCondition": "data.state == done", "failureCondition": "data.state == broken"}


def labelled(name, group, **data):
    return config_map(name, **data) | {"metadata": {"name": name, "labels": {"group": group}}}


async def test_a_job_that_is_not_the_last_fails_the_action_at_once(cluster):
    jobs = build.job("first", build.container("main", "exit 1"), backoffLimit=0), build.job("endless")
    every_job = {
        "kind": "Job",
        "successCondition": "status.succeeded > 0",
        "failureCondition": "status.failed > 0",
    }
    result = await execute(
        cluster, action("jobs", "create", config_map("beside"), *jobs, waitFor=[every_job])
    )
    assert result.phase == "Failed"
    assert result.message.startswith("Job first met the failure condition status.failed > 0")


async def test_conditions_of_release_0_1_are_still_about_the_last_document_but_get_a_warning(cluster):
    maps = config_map("a", state="broken"), config_map("b", state="done")
    result = await execute(cluster, action("old", "create", *maps, **STATES))
    assert result.phase == "Succeeded"
    assert "Warning: nothing checks how ConfigMap a turned out" in result.message


async def test_each_document_is_awaited_and_a_time_out_names_those_that_are_missing(cluster):
    maps = [config_map(name, state="new") for name in "abc"]
    late = action("late", "apply", *maps, waitFor=[STATES], timeout="2s")
    result = await execute(cluster, late, meanwhile=setter(cluster, "b", "done"))
    assert [f"ConfigMap {name}. Last seen" in result.message for name in "abc"] == [True, False, True]

    both = action(
        "both",
        "get",
        maps[0],
        maps[1],
        waitFor=[STATES],
        outputs=[{"name": "o", "jqFilter": ".metadata.name"}],
    )
    result = await execute(cluster, both, meanwhile=setter(cluster, "a", "done"))
    assert (result.phase, result.outputs, "Warning" in result.message) == ("Succeeded", {"o": "b"}, False)


async def test_a_document_with_only_a_failure_condition_is_looked_at_to_the_end(cluster):
    maps = config_map("watched", state="new"), config_map("last", state="done")
    guarded = {"name": "watched", "failureCondition": "data.state == broken"}
    both = action("both", "create", *maps, waitFor=[guarded], **STATES)
    result = await execute(cluster, both, meanwhile=setter(cluster, "watched", "broken"))
    assert result.message.startswith("ConfigMap watched met the failure condition")


async def test_get_by_selector_gives_kubectls_list_and_no_match_is_no_success(cluster):
    cluster.apply(labelled("b", "x", state="done"), labelled("a", "x", state="done"), labelled("c", "y"))
    path = '{range .items[*]}{.kind}/{.metadata.name}{"\\n"}{end}{.kind}'
    outputs = [{"name": "names", "jsonPath": path}]
    result = await execute(
        cluster, action("some", "get", MAPS, selector="group=x", outputs=outputs, **STATES)
    )
    assert result.outputs["names"] == cluster.kubectl("get", "cm", "-lgroup=x", f"-ojsonpath={path}").stdout

    result = await execute(cluster, action("none", "get", MAPS, selector="group=z"))
    assert (result.phase, result.message) == ("Failed", "there are no configmaps with group=z")
    result = await execute(cluster, action("none", "get", MAPS, selector="group=z", timeout="1s", **STATES))
    assert result.message.endswith("waiting for configmaps with group=z. Last seen: there is none")
    assert "can't list" in (await execute(cluster, action("bad", "get", MAPS, selector="a b"))).message


@pytest.mark.parametrize(("verbs", "poll"), [(["list", "watch"], 3600), (["list"], 0.1)])
async def test_conditions_hold_for_every_match_also_one_that_comes_later(cluster, monkeypatch, verbs, poll):
    monkeypatch.setattr(following, "POLL_SECONDS", poll)
    cluster.apply(labelled("a", "x", state="new"))
    cluster.allow(account(cluster, "lister"), verbs, ["configmaps"])
    result = await execute(
        cluster,
        action("all", "get", MAPS, selector="group=x", **STATES),
        as_account="lister",
        meanwhile=lambda: cluster.apply(labelled("b", "x", state="broken")),
    )
    assert result.message.startswith("ConfigMap b met the failure condition")


async def test_delete_by_selector_spares_others_and_newer_ones_and_waits_for_finalizers(cluster):
    held = labelled("held", "x")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    cluster.apply(labelled("a", "x"), held, labelled("other", "y"))
    cluster.allow(account(cluster, "sweeper"), ["list", "delete"], ["configmaps"])

    async def sweep(**metadata):
        manifest = action("sweep", "delete", MAPS, selector="group=x", timeout="2s")
        return (await execute(cluster, manifest, as_account="sweeper", **metadata)).message

    earlier = datetime.now(UTC) - timedelta(hours=1)
    assert "apart from 2 newer than this action" in await sweep(creationTimestamp=earlier)
    assert "ConfigMap held to go. Last seen: its finalizers are example.com/hold" in await sweep()
    cluster.patch("configmap", "held", {"metadata": {"finalizers": None}})
    assert await sweep() == "there are no configmaps with group=x"
    assert [name_of(each) for each in cluster.list("configmaps", "group")] == ["other"]
