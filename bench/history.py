"""`kubectl podshed history` over 10,000 records, and what they cost the evicter."""

import json
import time
from collections.abc import Awaitable, Iterator
from datetime import UTC, datetime

import msgspec

from bench.report import Row
from bench.scale import for_each
from devtools.layout import CHECKOUT
from devtools.shell import run
from podshed.history.record import POD_RECORDS, new_record
from podshed.kube.client import Client
from tests.cluster.harness import wait_until
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.harness.node import process_of


def measure(scale: float) -> Iterator[Row]:
    count = max(10, round(10_000 * scale))
    samples = json.loads((CHECKOUT / "tests/fixtures/v0.2/podrecords.json").read_text())["items"]
    sample = next(each for each in samples if each["spec"].get("fate") == "evicted")
    with changing() as installation, own_namespace("bench") as cluster:

        def create(client: Client, name: str) -> Awaitable[object]:
            pod = sample["spec"]["pod"] | {"name": name, "uid": f"{name}-0"}
            spec = sample["spec"] | {"pod": pod, "closed": datetime.now(UTC)}
            record = sample | {
                "metadata": new_record(cluster.namespace, name, pod["uid"]).metadata,
                "spec": spec,
            }
            return client.create(POD_RECORDS, cluster.namespace, record, into=msgspec.Raw)

        installation.upgrade({"history": {"maxRecords": 2 * count}})
        for_each(range(count), create)
        wait_until(lambda: installation.metric("evicter", "podshed_records") >= count)
        for output in ("", "json", "csv", "yaml"):
            started = time.perf_counter()
            text = run("podshed", "history", "-n", cluster.namespace, *(["-o", output] if output else []))
            seconds = time.perf_counter() - started
            assert f"pod-{count - 1}" in text
            label = f"`history` of {count:,} records, as {output or 'a table'}"
            yield Row(label, f"{seconds:.1f} s", "a few seconds", seconds < 6)
        peak = process_of(installation.leader()).peak_megabytes()
        yield Row(f"evicter with {count:,} records: peak memory", f"{peak:.0f} MB")
        # Or the next benchmark's evicter would still be watching them go.
        cluster.kubectl("delete", "namespace", cluster.namespace, "--timeout=10m", timeout=600)
