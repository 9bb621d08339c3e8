"""Holding a request inside the API server, to do something at that very moment."""

import select
import socket
import subprocess
from contextlib import contextmanager

from devtools.layout import NODE_IP
from tests.cluster.harness.waiting import wait_until

_EVICTION = b'{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "absent"}}'


@contextmanager
def stalling(cluster, subresource, *, seconds=30, dry_run=False):
    """A webhook that never answers holds the namespace's execs or evictions, until the block ends.

    Gives a probe that says whether a request has arrived.
    """
    with socket.create_server((NODE_IP, 0)) as silent:
        _register(cluster, subresource, silent.getsockname()[1], seconds, dry_run)

        def has_arrived(within=0):
            return bool(select.select([silent], [], [], within)[0])

        def is_in_force():
            path = f"/api/v1/namespaces/{cluster.namespace}/pods/absent/{subresource}"
            command = cluster.command("create", "--raw", path + "?dryRun=All" * dry_run, "--filename=-")
            called = False
            with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as probe:
                probe.stdin.write(_EVICTION)
                probe.stdin.close()
                while probe.poll() is None:
                    if has_arrived(within=0.1):
                        silent.accept()[0].close()
                        called = True
            return called

        wait_until(is_in_force)
        yield has_arrived


def _register(cluster, subresource, port, seconds, dry_run):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["*"],
        "resources": [f"pods/{subresource}"],
    }
    webhook = {
        "name": "slow.example.com",
        "clientConfig": {"url": f"https://{NODE_IP}:{port}/"},
        "rules": [rule],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
        "matchConditions": [{"name": "dry-run", "expression": f"request.dryRun == {str(dry_run).lower()}"}],
        "timeoutSeconds": seconds,
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    cluster.apply({**kind, "metadata": {"name": cluster.namespace}, "webhooks": [webhook]})
    cluster.cleanup.callback(cluster.kubectl, "delete", kind["kind"], cluster.namespace)
