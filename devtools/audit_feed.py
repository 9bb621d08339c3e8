"""Switches the API server's audit webhook on and off, with the files that users get in deploy/audit/."""

import base64
import secrets
import shutil

import yaml

from devtools import cluster, components, hosts, milestones
from devtools.layout import AUDIT, CHECKOUT, FIRST_NODE, NAMESPACE, RECORDER_IP
from devtools.shell import run
from devtools.waits import wait_for

SHIPPED = CHECKOUT / "deploy" / "audit"
_TOKEN, _CA = AUDIT / "token", AUDIT / "ca.crt"
# The CA that the running API server has read. It reads the file only when it starts.
_CA_IN_USE = AUDIT / "ca.in-use"
_KUBECTL = ("kubectl", "--namespace", NAMESPACE)


def is_on() -> bool:
    return any(
        flag.startswith("--audit-webhook-config-file")
        for flag in hosts.command_of(FIRST_NODE, "kube-apiserver")
    )


def prepare() -> None:
    """Make the token before the recorder starts: a Secret that comes later takes a minute to be mounted."""
    AUDIT.mkdir(mode=0o700, exist_ok=True)
    if not _TOKEN.exists():
        _TOKEN.write_text(secrets.token_hex(32))
    create = ("create", "secret", "generic", "podshed-audit", f"--from-file={_TOKEN}")
    run(
        *_KUBECTL, "apply", "--filename=-", stdin=run(*_KUBECTL, *create, "--dry-run=client", "--output=json")
    )


def switch(on: bool) -> None:
    """Either way this fetches the recorder's CA, which `podshed audit send` needs too."""
    get = ("get", "secret", "podshed-tls", r"--output=jsonpath={.data.ca\.crt}")
    events = milestones.in_events(NAMESPACE)
    ca = base64.b64decode(wait_for("the recorder's CA", lambda: run(*_KUBECTL, *get), progress=events))
    if not _CA.exists() or _CA.read_bytes() != ca:
        _CA.write_bytes(ca)
    stale = on and (not _CA_IN_USE.exists() or _CA_IN_USE.read_bytes() != ca)
    if hosts.configure(FIRST_NODE, components.api_server(_install_files() if on else None)) or stale:
        cluster.restart_control_plane()
        _CA_IN_USE.write_bytes(ca)


def _install_files() -> dict[str, str]:
    """Do what the manual tells an operator to, in another folder. Returns the API server's flags."""
    shutil.copy(SHIPPED / "policy.yaml", AUDIT)
    kubeconfig = (SHIPPED / "webhook.kubeconfig").read_text()
    (AUDIT / "webhook.kubeconfig").write_text(kubeconfig.replace("RECORDER_IP", RECORDER_IP))
    api_server = yaml.safe_load((SHIPPED / "kubeadm.yaml").read_text())["apiServer"]
    folder = api_server["extraVolumes"][0]["mountPath"]
    return {flag["name"]: flag["value"].replace(folder, str(AUDIT)) for flag in api_server["extraArgs"]}
