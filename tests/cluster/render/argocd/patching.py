"""Adding podshed to repo-server, as docs/tasks/argocd.md tells an operator to."""

import json
import shutil

import yaml

from tests.cluster.harness import BUSYBOX, REGISTRY, run
from tests.cluster.render.argocd.manifests import REPO_SERVER, repo_server
from tests.unit.render.apps import PROJECT, write


def shipped_rules():
    data = yaml.safe_load((PROJECT / "deploy/argocd/rules.yaml").read_text())["data"]
    return {name: yaml.safe_load(text) for name, text in data.items()}


def make_function_namespace(functions, home):
    brokers = [{"name": REPO_SERVER, "namespace": home.namespace}]
    values = {"enabled": True, "namespace": functions.namespace, "brokers": brokers}
    flags = ["--namespace=podshed", "--set=image.repository=unused"]
    flags += [f"--set-json=functions={json.dumps(values)}"]
    flags += [f"--show-only=templates/functions/{name}.yaml" for name in ("namespace", "rbac")]
    functions.apply(run("helm", "template", "podshed", PROJECT / "charts/podshed", *flags).stdout)


def patched_repo_server(folder, image, functions, rules):
    """`rules` replaces files of the ConfigMap. Function pods run in the namespace of `functions`."""
    local = {
        "PODSHED_FUNCTION_NAMESPACE": functions.namespace,
        "PODSHED_HELPER_IMAGE": BUSYBOX,
        "PODSHED_INSECURE_REGISTRY": REGISTRY,
        "PODSHED_SPARES": "0",
    }
    broker = {"name": "podshed-broker", "env": [{"name": key, "value": text} for key, text in local.items()]}
    data = {name: json.dumps(content) for name, content in rules.items()}
    patches = [
        repo_server(image) | {"spec": {"template": {"spec": {"containers": [broker]}}}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "podshed-rules"}, "data": data},
    ]
    kustomization = {
        "resources": ["argocd.yaml"],
        "components": ["podshed"],
        "images": [{"name": "podshed-argocd", "newName": image}],
        "patches": [{"patch": json.dumps(patch)} for patch in patches],
    }
    shutil.copytree(PROJECT / "deploy/argocd", folder / "podshed")
    files = {"kustomization.yaml": kustomization, "argocd.yaml": repo_server(image)}
    write(folder, {name: json.dumps(content) for name, content in files.items()})
    return list(yaml.safe_load_all(run("kustomize", "build", folder).stdout))
