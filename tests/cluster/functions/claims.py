"""Claims for caches, on folders of the node."""

import secrets
import shutil

from tests.cluster.harness import NODE_NAME, node_path, wait_until


def bound_claim(cluster, name="git-cache", *, kind="local"):
    """Makes a claim in the cluster's namespace, and returns the folder that holds its files.

    The folder is root's, as a new disk is. `kind` is `local`, or `hostPath`, which takes no fsGroup.
    """
    volume = f"cache-{secrets.token_hex(4)}"
    path = f"/var/lib/kubelet/{volume}"
    folder = node_path(path)
    folder.mkdir(mode=0o755)
    cluster.cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    on_node = {
        "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]}]
    }
    terms = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    source = {kind: {"path": path}, "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}}}
    size = {"storage": "1Gi"}
    cluster.apply(_object("PersistentVolume", volume, **terms, **source, capacity=size))
    # A claim that comes before its volume is looked at again only after 15 s.
    wait_until(lambda: cluster.get("pv", volume)["status"]["phase"] == "Available")
    cluster.apply(
        _object("PersistentVolumeClaim", name, **terms, volumeName=volume, resources={"requests": size})
    )
    cluster.cleanup.callback(cluster.kubectl, "delete", f"pvc/{name}", f"pv/{volume}", "--wait=false")
    wait_until(lambda: cluster.get("pvc", name)["status"]["phase"] == "Bound", f"the claim {name} to bind")
    return folder


def unbound_claim(cluster, name):
    terms = {"accessModes": ["ReadWriteOnce"], "storageClassName": "absent"}
    cluster.apply(_object("PersistentVolumeClaim", name, **terms, resources={"requests": {"storage": "1Gi"}}))


def _object(kind, name, **spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
