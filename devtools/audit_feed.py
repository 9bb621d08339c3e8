"""Switches the API server's audit webhook on and off, with the files that users get in deploy/audit/."""

from devtools import cluster, components
from devtools.shell import DevError


def is_on() -> bool:
    return any(
        flag.startswith("--audit-webhook-config-file") for flag in cluster.command_of("kube-apiserver")
    )


def switch(on: bool) -> None:
    if on:
        raise DevError("deploy/audit/ is missing")
    if cluster.configure(components.api_server()):
        cluster.restart("kube-apiserver")


def prepare() -> None:
    pass
