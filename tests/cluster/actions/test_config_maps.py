"""A manifest from a ConfigMap, and outputs to one, both by the action's own account."""

import base64
import json
from datetime import UTC, datetime, timedelta

from tests.cluster.actions.support import account, action, config_map, execute


def from_config_map(name, key="map.yaml", **spec):
    return action(name, "create", manifestFrom={"configMapKeyRef": {"name": "source", "key": key}}, **spec)


async def test_a_manifest_is_read_from_a_config_map_or_the_obstacle_is_named(cluster):
    async def message(key="map.yaml", **options):
        return (await execute(cluster, from_config_map("a", key), **options)).message

    assert "ConfigMap source, which manifestFrom names, was not found" in await message()
    utf16 = base64.b64encode(json.dumps(config_map("wide")).encode("utf-16")).decode()
    source = config_map("source", **{"map.yaml": json.dumps(config_map("made"))})
    cluster.apply(source | {"binaryData": {"wide": utf16}})
    cluster.allow(account(cluster, "writer"), ["create"], ["configmaps"])
    assert 'cannot get resource "configmaps"' in await message(as_account="writer")
    assert "has no key other. Its keys are: map.yaml, wide" in await message("other")
    earlier = {"startedAt": datetime.now(UTC) - timedelta(minutes=1)}
    assert "was changed after the action had started" in await message(status=earlier)
    assert cluster.get("configmap", "made") is None
    assert [await message(), await message("wide")] == ["created ConfigMap made", "created ConfigMap wide"]


async def test_a_whole_object_fits_without_its_managed_fields_which_come_when_asked_for(cluster):
    many = config_map("many", **{f"key-{number}": "" for number in range(150)})
    outputs = [{"name": "all", "jqFilter": "."}, {"name": "by", "jsonPath": "{..managedFields[*].manager}"}]
    result = await execute(cluster, action("whole", "create", many, outputs=outputs))
    assert json.loads(result.outputs["all"]) == json.loads(cluster.kubectl("get", "cm/many", "-ojson").stdout)
    assert result.outputs["by"] == "podshed-action"


async def test_a_large_output_is_stored_beside_other_keys_and_stays_out_of_the_status(cluster):
    text = "é" * 20_000
    cluster.apply(config_map("large", text=text), config_map("results", kept="1"))
    outputs = [
        {"name": "text", "jsonPath": "{.data.text}", "toConfigMap": "results"},
        {"name": "hidden", "jqFilter": ".data.text", "toSecret": "results"},
        {"name": "small", "jsonPath": "{.kind}"},
    ]
    manifest = action("store", "get", config_map("large"), outputs=outputs)
    cluster.allow(account(cluster, "reader"), ["get"], ["configmaps"])
    refused = await execute(cluster, manifest, as_account="reader")
    assert (refused.phase, "can't store text in ConfigMap results" in refused.message) == ("Failed", True)

    result = await execute(cluster, manifest)
    assert result.outputs == {"small": "ConfigMap"}
    assert result.message.endswith("stored text in ConfigMap results; stored hidden in Secret results")
    assert cluster.get("configmap", "results")["data"] == {"kept": "1", "text": text}
    assert base64.b64decode(cluster.get("secret", "results")["data"]["hidden"]).decode() == text
