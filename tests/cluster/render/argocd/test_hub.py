"""Argo CD as a hub. One API server plays both clusters: each side reaches the other by address and token."""

import base64
import json

from devtools import credentials
from devtools.layout import NODE_IP
from tests.cluster.harness import Cluster, build, wait_until
from tests.cluster.render.argocd.running import ArgoCD
from tests.cluster.sessions.audit.steps import recorded

SERVER = f"https://{NODE_IP}:6443"
MANAGER = "system:serviceaccount:kube-system:argocd-manager"


def as_spoke(cluster):
    """What `argocd cluster add` would store."""
    system = Cluster("kube-system", cluster.cleanup)
    system.kubectl("create", "serviceaccount", "argocd-manager")
    cluster.cleanup.callback(system.kubectl, "delete", "serviceaccount", "argocd-manager")
    cluster.allow(MANAGER, ["*"], ["*"], ["*"])
    token = system.kubectl("create", "token", "argocd-manager").stdout.strip()
    trust = {"caData": base64.b64encode(credentials.CA.read_bytes()).decode()}
    return {"server": SERVER, "config": json.dumps({"bearerToken": token, "tlsClientConfig": trust})}


def log_reader(hub, path):
    """As the manual says."""
    hub.kubectl("create", "serviceaccount", "podshed-spokes")
    account = f"system:serviceaccount:{hub.namespace}:podshed-spokes"
    hub.allow(account, ["list", "watch"], ["pods"])
    hub.allow(account, ["get"], ["pods/log"])
    token = hub.kubectl("create", "token", "podshed-spokes").stdout.strip()
    credentials.write_kubeconfig(path, {"token": token}, server=SERVER)
    return path


async def test_the_person_at_the_hubs_terminal_reaches_the_spokes_marks(
    installation, cluster, argocd_image, tmp_path
):
    hub = cluster.new_namespace()
    kubeconfig = log_reader(hub, tmp_path / "kubeconfig")
    installation.kubectl("create", "secret", "generic", "hub", f"--from-file={kubeconfig}")
    cluster.cleanup.callback(installation.kubectl, "delete", "secret", "hub")
    installation.upgrade({"argocd": {"namespace": hub.namespace, "hubSecretName": "hub"}})
    assert hub.get("role", "podshed-recorder-argocd") is None
    argocd = ArgoCD(hub, cluster, argocd_image, cluster=as_spoke(cluster))
    app, pod = argocd.deploy(build.deployment("entered"))

    def named():
        found = {(each["user"], *each.get("onBehalfOf", ())) for each in recorded(cluster, pod).values()}
        assert found == {(MANAGER, "admin")}
        return True

    async with argocd.terminal(app, pod):
        wait_until(named)
