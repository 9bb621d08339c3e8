"""ResourceActions, the rights that they need, and a custom resource to aim them at."""

import json
from concurrent.futures import ThreadPoolExecutor

import msgspec

from podshed.actions.executor.execution import Execution
from podshed.actions.executor.task import parse_task
from podshed.actions.spec import Action
from podshed.kube.client import Client
from podshed.kube.config import load_config
from tests.cluster.harness import wait_until

CONTROLLER = "system:serviceaccount:podshed:podshed-actions"
RBAC = "rbac.authorization.k8s.io/v1"
EXECUTORS = "app.kubernetes.io/component=executor"


def action(name, verb, *documents, **spec):
    manifest = "\n---\n".join(text if isinstance(text, str) else json.dumps(text) for text in documents)
    source = {"manifest": manifest} if documents else {}
    return {
        "apiVersion": "podshed.dev/v1alpha1",
        "kind": "ResourceAction",
        "metadata": {"name": name},
        "spec": {"serviceAccountName": "deployer", "action": verb, **source, **spec},
    }


def config_map(name, **data):
    metadata = {"generateName": name} if name.endswith("-") else {"name": name}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def account(cluster, name="deployer"):
    return f"system:serviceaccount:{cluster.namespace}:{name}"


def binding(name, kind, user):
    return {
        "apiVersion": RBAC,
        "kind": "RoleBinding",
        "metadata": {"name": name},
        "roleRef": {"kind": kind, "name": name},
        "subjects": [{"kind": "User", "name": user}],
    }


def role(name, user, verbs, resources, groups=("",), **rule):
    rules = [{"apiGroups": [*groups], "resources": [*resources], "verbs": [*verbs], **rule}]
    return [
        {"apiVersion": RBAC, "kind": "Role", "metadata": {"name": name}, "rules": rules},
        binding(name, "Role", user),
    ]


def prepare_account(cluster):
    """The account deployer, which may do anything to ConfigMaps and Jobs."""
    cluster.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "deployer"}},
        binding("podshed-actions-executor", "ClusterRole", account(cluster)),
        *role("work", account(cluster), ["*"], ["configmaps", "jobs"], ["", "batch"]),
    )


def let_controller_in(cluster):
    cluster.apply(binding("podshed-actions-namespace", "ClusterRole", CONTROLLER))


def let_controller_use(cluster, *names):
    cluster.apply(*role("use", CONTROLLER, ["use"], ["serviceaccounts"], resourceNames=[*names]))


def opt_in(cluster):
    prepare_account(cluster)
    let_controller_use(cluster, "deployer")
    let_controller_in(cluster)
    cluster.wait_allowed(CONTROLLER, verb="create", resource="pods")
    return cluster


def create(cluster, *manifests, **options):
    """Not kubectl apply, which would copy a large manifest into an annotation."""
    listing = {"apiVersion": "v1", "kind": "List", "items": manifests}
    return cluster.kubectl("create", "--filename=-", stdin=json.dumps(listing), **options)


def status_of(cluster, name):
    return cluster.get("resourceaction", name).get("status", {})


def wait_for(cluster, name, **wanted):
    """Fails at once if the action finishes in another way."""

    def reached():
        status = status_of(cluster, name)
        if wanted.items() <= status.items():
            return status
        if "finishedAt" in status:
            raise RuntimeError(f"wanted {wanted}, but {name} finished with {status}")
        raise AssertionError(status)

    return wait_until(reached, f"{name} to have {wanted}", timeout=150)


def pod_of(cluster, name):
    return cluster.get("pod", f"podshed-action-{cluster.get('resourceaction', name)['metadata']['uid']}")


def side_by_side(function, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


def cactus_crd(cluster):
    """Its plural can't be guessed. Its group is the test's own, and it goes when the test ends."""
    group = f"{cluster.namespace}.example.com"
    cluster.cleanup.callback(cluster.kubectl, "delete", "crd", f"cacti.{group}", "--wait=false", check=False)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"cacti.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Cactus", "plural": "cacti"},
            "versions": [{**version, "schema": schema}],
        },
    }


def cactus(cluster, name, **fields):
    kind = {"apiVersion": f"{cluster.namespace}.example.com/v1", "kind": "Cactus"}
    return {**kind, "metadata": {"name": name}, **fields}


async def execute(cluster, manifest, *, meanwhile=None, as_account=None, status=None, **metadata):
    """The action's name is also its UID. `meanwhile` runs once the change has been made."""
    name = manifest["metadata"]["name"]
    metadata = {"name": name, "uid": name, "namespace": cluster.namespace, **metadata}
    spec = {"timeout": "90s", **manifest["spec"]}
    parsed = msgspec.convert({"metadata": metadata, "spec": spec, "status": status or {}}, Action)
    async with Client(load_config(cluster.kubeconfig(as_account))) as client:
        # It blocks the executor, which therefore sees none of these changes as they happen.
        return await Execution(client, parsed, parse_task(parsed), meanwhile or (lambda: None)).run()


def setter(cluster, name, *states):
    return lambda: [cluster.patch("configmap", name, {"data": {"state": state}}) for state in states]
