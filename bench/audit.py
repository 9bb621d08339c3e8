"""How soon a pod is evicted once an audit record says that its session has ended."""

import json
import os
import ssl
import urllib.request
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from bench.report import Row, percentile
from tests.cluster.harness import audit_log, build, evictions, name_of, wait_until
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace


def measure(scale: float) -> Iterator[Row]:
    count = max(2, round(20 * scale))
    with changing() as installation, own_namespace("bench") as cluster:
        # With so long a settle time, only the record can end a session.
        installation.upgrade({"settle": "5m", "policy": {"linger": "0s", "keep": []}})
        cluster.apply(*(build.pod(f"pod-{n}", build.labelled({"app": "used"})) for n in range(count)))
        pods = {name_of(pod): pod for pod in cluster.ready_pods("used", count)}
        for pod in pods.values():
            cluster.exec(pod, "true")

        def ends() -> list[dict[str, object]] | None:
            found = [
                event
                for event in audit_log(cluster.namespace, "exec")
                if event["stage"] == "ResponseComplete"
            ]
            return found if len(found) == count else None

        sent = {}
        for record in wait_until(ends):
            name = record["objectRef"]["name"]
            sent[name] = _send(record)
            cluster.wait_evicted(pods[name])
        evicted = evictions(cluster.namespace)

    seconds = [(evicted[name] - at).total_seconds() for name, at in sent.items()]
    p95 = percentile(seconds, 95)
    yield Row(
        "audit record of an end, to the eviction call, with `linger: 0s`",
        f"p95 {p95:.2f} s, median {percentile(seconds, 50):.2f} s, of {count}",
        "p95 under 0.5 s",
        p95 < 0.5,
    )


def _send(record: object) -> datetime:
    """Post it as the API server would, and return when that began. `podshed audit send` starts slowly."""
    trust = ssl.create_default_context(cafile=os.environ["PODSHED_AUDIT_CA_FILE"])
    trust.check_hostname = False  # the URL holds the Service's address, and this CA signs nothing else
    token = Path(os.environ["PODSHED_AUDIT_TOKEN_FILE"]).read_text().strip()
    request = urllib.request.Request(
        os.environ["PODSHED_AUDIT_URL"],
        data=json.dumps({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": [record]}).encode(),
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    began = datetime.now(UTC)
    urllib.request.urlopen(request, context=trust, timeout=30).close()
    return began
