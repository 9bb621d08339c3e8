"""A stand-in for Argo CD's repo-server, with the shipped component applied to it."""

import json
import shutil
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import yaml

from tests.cluster.harness import BUSYBOX, REGISTRY, run
from tests.unit.render.apps import PROJECT, write

NAME = "argocd-repo-server"


def deployment():
    """The parts of the real one that a plugin relies on."""
    var_files = {"name": "var-files", "mountPath": "/var/run/argocd"}
    copy = "cp /driver/program /var/run/argocd/argocd-cmp-server"
    pod = {
        "serviceAccountName": NAME,
        "terminationGracePeriodSeconds": 1,
        "initContainers": [
            {
                "name": "copyutil",
                "image": BUSYBOX,
                "command": ["sh", "-c", copy],
                "volumeMounts": [var_files, {"name": "driver", "mountPath": "/driver"}],
            }
        ],
        "containers": [{"name": NAME, "image": BUSYBOX, "command": ["sleep", "3600"]}],
        "volumes": [
            {"name": "var-files", "emptyDir": {}},
            {"name": "plugins", "emptyDir": {}},
            {"name": "driver", "configMap": {"name": "driver", "defaultMode": 0o755}},
        ],
    }
    labels = {"app": NAME}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": NAME}, "spec": spec}


def patched(folder, image, patches):
    """What an operator's kustomization builds, following docs/argocd.md."""
    shutil.copytree(PROJECT / "deploy/argocd", folder / "podshed")
    kustomization = {
        "resources": ["argocd.yaml"],
        "components": ["podshed"],
        "images": [{"name": "podshed-argocd", "newName": image}],
        "patches": [{"patch": json.dumps(patch)} for patch in patches],
    }
    write(folder, {"kustomization.yaml": json.dumps(kustomization), "argocd.yaml": json.dumps(deployment())})
    return run("kustomize", "build", folder).stdout


def start(cluster, functions, folder, image, rules):
    """`rules` replaces files of the ConfigMap. Function pods run in the namespace of `functions`."""
    values = {
        "enabled": True,
        "namespace": functions.namespace,
        "brokers": [{"name": NAME, "namespace": cluster.namespace}],
    }
    flags = [
        "--namespace=podshed",
        "--set=image.repository=unused",
        f"--set-json=functions={json.dumps(values)}",
    ]
    flags += [f"--show-only=templates/functions/{name}.yaml" for name in ("namespace", "rbac")]
    functions.apply(run("helm", "template", "podshed", PROJECT / "charts/podshed", *flags).stdout)
    local = {
        "PODSHED_FUNCTION_NAMESPACE": functions.namespace,
        "PODSHED_HELPER_IMAGE": BUSYBOX,
        "PODSHED_INSECURE_REGISTRY": REGISTRY,
        "PODSHED_SPARES": "0",
    }
    broker = {
        "name": "podshed-broker",
        "env": [{"name": name, "value": value} for name, value in local.items()],
    }
    data = {name: json.dumps(content) for name, content in rules.items()}
    patches = [
        deployment() | {"spec": {"template": {"spec": {"containers": [broker]}}}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "podshed-rules"}, "data": data},
    ]
    driver = "#!/usr/bin/env python3\n" + Path(__file__).with_name("cmp_server.py").read_text()
    cluster.kubectl("create", "serviceaccount", NAME)
    cluster.kubectl("create", "configmap", "driver", f"--from-literal=program={driver}")
    cluster.apply(patched(folder, image, patches))
    [pod] = cluster.ready_pods(NAME, timeout=240)
    return pod


def shipped_rules():
    data = yaml.safe_load((PROJECT / "deploy/argocd/rules.yaml").read_text())["data"]
    return {name: yaml.safe_load(text) for name, text in data.items()}


def request(pod, files, path="app", project="default", functions=(), **env):
    parameters = [{"name": "functions", "array": list(functions)}] if functions else None
    env = {
        "ARGOCD_APP_NAME": "shop",
        "ARGOCD_APP_NAMESPACE": "shop",
        "ARGOCD_APP_PROJECT_NAME": project,
        "ARGOCD_APP_SOURCE_PATH": path,
        "ARGOCD_APP_PARAMETERS": json.dumps(parameters),
        "KUBE_VERSION": "1.34",
        "PODSHED_RENDER_TIMEOUT": "200s",  # The machine may be busy.
    } | env
    body = json.dumps({"files": files, "env": env}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{pod['status']['podIP']}:8081", body, timeout=300) as response:
        return SimpleNamespace(**json.load(response))
