"""What can be seen and done on the nodes themselves."""

import json
from datetime import datetime

from devtools import hosts, processes
from devtools.layout import AUDIT_LOG, NODE_NAME


def node_path(path, node=NODE_NAME):
    """Where a file of the node, such as /var/log/pods, can be read from outside."""
    return hosts.path(hosts.named(node), path)


def audit_log(namespace=None, subresource=None):
    """The API server's record of execs, attaches, writes to pods and podshed's own writes, oldest first."""
    with AUDIT_LOG.open() as log:
        lines = (line for line in log if (namespace or "") in line and (subresource or "") in line)
        events = [json.loads(line) for line in lines if line.endswith("\n")]
    return [
        event
        for event in events
        if namespace in (None, event.get("objectRef", {}).get("namespace"))
        and subresource in (None, event.get("objectRef", {}).get("subresource", ""))
    ]


def evictions(namespace):
    """When the API server received the call that evicted each pod, by the pod's name."""
    return {
        event["objectRef"]["name"]: datetime.fromisoformat(event["requestReceivedTimestamp"])
        for event in audit_log(namespace, "eviction")
        if event["responseStatus"]["code"] < 300 and "dryRun" not in event["requestURI"]
    }


def process_of(pod, container=None):
    """The main process of a container, by default the pod's first, on whichever node it runs."""
    container = container or pod["spec"]["containers"][0]["name"]
    statuses = {status["name"]: status for status in pod["status"].get("containerStatuses", [])}
    container_id = statuses.get(container, {}).get("containerID")
    process = container_id and processes.of_container(container_id.partition("://")[2])
    assert process, f"container {container} of {pod['metadata']['name']} isn't running"
    return process
