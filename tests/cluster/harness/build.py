"""One pod builder, and the workloads around it. A modifier is any function that changes the pod in place.

build.deployment("web", build.labelled({"tier": "front"}), build.container("guard", "sleep 5"), replicas=2)
"""

from devtools.layout import REGISTRY

BUSYBOX = f"{REGISTRY}/busybox:latest"
IDLE = "trap 'exit 0' TERM; sleep 100000 & wait"


def pod(name, *modifiers):
    """Labelled app=NAME, with an idle container called main."""
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False},
    }
    for modify in (container("main"), *modifiers):
        modify(manifest)
    return manifest


def deployment(name, *modifiers, replicas=1, **fields):
    return _workload("apps/v1", "Deployment", name, modifiers, replicas=replicas, **_selector(name), **fields)


def stateful_set(name, *modifiers, replicas=1, **fields):
    fields = {"replicas": replicas, "serviceName": name, **_selector(name), **fields}
    return _workload("apps/v1", "StatefulSet", name, modifiers, **fields)


def daemon_set(name, *modifiers, **fields):
    return _workload("apps/v1", "DaemonSet", name, modifiers, **_selector(name), **fields)


def job(name, *modifiers, **fields):
    return _workload("batch/v1", "Job", name, (spec(restartPolicy="Never"), *modifiers), **fields)


def budget(name, **fields):
    """A disruption budget over the workload of this name."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {**_selector(name), **fields},
    }


def labelled(labels):
    return lambda pod: pod["metadata"]["labels"].update(labels)


def annotated(annotations):
    return lambda pod: pod["metadata"].setdefault("annotations", {}).update(annotations)


def spec(**fields):
    return lambda pod: pod["spec"].update(fields)


def unscheduled():
    """The pod stays Pending, and costs the node nothing."""
    return spec(schedulerName="none")


def container(name, script=IDLE, *, init=False, **fields):
    """Add a container that runs a shell script, or replace the one of this name."""

    def modify(pod):
        new = {"name": name, "image": BUSYBOX, "imagePullPolicy": "IfNotPresent"}
        # With no request at all, a pod hardly gets to start while the machine is busy.
        new |= {"command": ["sh", "-c", script], "resources": {"requests": {"cpu": "5m"}}, **fields}
        key = "initContainers" if init else "containers"
        by_name = {old["name"]: old for old in pod["spec"].get(key, [])}
        pod["spec"][key] = list({**by_name, name: new}.values())

    return modify


def _selector(name):
    return {"selector": {"matchLabels": {"app": name}}}


def _workload(api_version, kind, name, modifiers, **fields):
    template = pod(name, *modifiers)
    del template["metadata"]["name"]
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"template": {"metadata": template["metadata"], "spec": template["spec"]}, **fields},
    }
