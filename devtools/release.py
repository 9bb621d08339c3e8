"""Installs the chart in the local cluster, and waits until it works."""

import hashlib
import json
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from devtools import audit_feed, hosts, milestones, objects
from devtools.api import Object
from devtools.layout import ARGOCD_NAMESPACE, CHART_SOURCE, CHECKOUT, NAMESPACE, REGISTRY, RELEASE, STATE
from devtools.shell import DevError, run, say
from devtools.waits import PATIENCE, wait_for

# The chart and values as of the last ./dev up, which belong with the image built then.
SHIPPED = STATE / "release"
CHART = SHIPPED / "chart"
_APPLIED = STATE / "applied"
_EVENTS = milestones.in_events(NAMESPACE)


def ship(image: str) -> None:
    """Take the working tree's chart and this image as what is installed, and what tests go back to."""
    draft = STATE / "release.draft"
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(CHART_SOURCE, draft / "chart")
    shutil.copy(CHECKOUT / "devtools" / "values.yaml", draft)
    repository, tag = image.rsplit(":", 1)
    images = {
        "image": {"repository": repository, "tag": tag},
        "witness": {"image": f"{REGISTRY}/busybox:latest"},
    }
    (draft / "image.json").write_text(json.dumps(images))
    shutil.rmtree(SHIPPED, ignore_errors=True)
    draft.rename(SHIPPED)


def image() -> str:
    if not SHIPPED.exists():
        raise DevError("podshed isn't installed in the cluster. Run ./dev up.")
    return "{repository}:{tag}".format(**json.loads((SHIPPED / "image.json").read_text())["image"])


def value_flags() -> list[str]:
    return [f"--values={SHIPPED / 'values.yaml'}", f"--values={SHIPPED / 'image.json'}"]


def apply(values: Mapping[str, object] | None = None) -> None:
    """Install or upgrade, with values on top of the shipped ones. Does nothing if that is what is there."""
    overrides = json.dumps(values or {}, sort_keys=True)
    digest = hashlib.sha256((image() + overrides).encode())
    for file in sorted(path for path in SHIPPED.rglob("*") if path.is_file()):
        digest.update(bytes(file) + file.read_bytes())
    # A killed helm leaves a pending revision, which blocks every later one.
    pending = f"owner=helm,name={RELEASE},status in (pending-install,pending-upgrade,pending-rollback)"
    kubectl("delete", "secrets", "--selector", pending)
    if _APPLIED.exists() and _APPLIED.read_text() == digest.hexdigest() + _fingerprint():
        return
    say("installing the chart")
    _APPLIED.unlink(missing_ok=True)
    for name in (NAMESPACE, ARGOCD_NAMESPACE):
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        kubectl("apply", "--filename=-", stdin=json.dumps(namespace))
    audit_feed.prepare()
    helm_upgrade(CHART, "--install", *value_flags(), "--values=-", stdin=overrides)
    _APPLIED.write_text(digest.hexdigest() + _fingerprint())


def helm_upgrade(chart: Path, *flags: str, stdin: str = "") -> None:
    upgrade = ["helm", "upgrade", RELEASE, str(chart), "--namespace", NAMESPACE, *flags]
    if not run("helm", "version", "--short").startswith("v3."):
        upgrade.append("--force-conflicts")  # tests change the release by hand
    past_timeouts(lambda: run(*upgrade, stdin=stdin))


def past_timeouts(install: Callable[[], object], tries: int = 4) -> None:
    """The API server gives a write 34 s, too few on a slow machine to compile all policies at once.

    Helm creates them together only the first time. After that it adds the missing ones in turn.
    """
    for left in reversed(range(tries)):
        try:
            install()
        except DevError as error:
            if not left or "request did not complete within" not in str(error):
                raise
            say("the API server ran out of time; installing the rest of the chart")
        else:
            return


def wait_until_rolled_out(
    patience: float = PATIENCE, *, unless_crashing_but_for: list[Object] | None = None
) -> None:
    """Given the pods from before an upgrade, this gives up as soon as a newer one keeps crashing."""

    def crashing() -> bool:
        if unless_crashing_but_for is None:
            return False
        old = {pod["metadata"]["uid"] for pod in unless_crashing_but_for}
        new = (pod["status"] for pod in pods() if pod["metadata"]["uid"] not in old)
        return any(c["restartCount"] > 1 for status in new for c in status.get("containerStatuses", []))

    def progress() -> list[str]:
        # No Event tells how a pull is getting on.
        images = milestones.in_size(*(node.state / "containerd" for node in hosts.nodes()))
        return [*images(), *_EVENTS()]

    try:
        wait_for(
            "podshed's pods to be ready", lambda: _is_rolled_out() or crashing(), patience, progress=progress
        )
        if crashing():
            raise DevError("podshed's new pods keep crashing")
    except DevError as error:
        raise DevError(f"{error}\n{describe()}") from None


def wait_until_working(patience: float = PATIENCE) -> None:
    """Wait until the evicter leads, and an exec is recorded."""
    wait_until_rolled_out(patience)
    try:
        wait_for("an evicter to lead", lambda: leader("evicter"), patience, progress=_EVENTS)
        _wait_until_recording(patience)
    except DevError as error:
        raise DevError(f"{error}\n{describe()}") from None


def kubectl(*arguments: str, stdin: str = "") -> str:
    return run("kubectl", "--namespace", NAMESPACE, *arguments, stdin=stdin)


def pods(component: str | None = None) -> list[Object]:
    selector = "app.kubernetes.io/name=podshed,app.kubernetes.io/component"
    return objects.listing(NAMESPACE, "pods", f"{selector}={component}" if component else selector)


def leader(component: str) -> Object | None:
    lease = objects.get(NAMESPACE, "lease", f"podshed-{component}")
    holder = lease["spec"].get("holderIdentity", "") if lease else ""
    return next((pod for pod in pods(component) if holder.startswith(pod["metadata"]["name"])), None)


def describe() -> str:
    """The pods and their last log lines, for an error message."""
    logs = ["logs", "--selector=app.kubernetes.io/name=podshed", "--tail=8", "--prefix", "--ignore-errors"]
    commands = (["kubectl", "--namespace", NAMESPACE, *arguments] for arguments in (["get", "pods"], logs))
    return "".join(subprocess.run(command, capture_output=True, text=True).stdout for command in commands)


def _fingerprint() -> str:
    """Changes when the release is upgraded or removed, or a Deployment scaled or edited, by anyone."""
    revisions = objects.listing(NAMESPACE, "secrets", f"owner=helm,name={RELEASE},status=deployed")
    items = revisions + objects.listing(NAMESPACE, "deployments")
    stamps = [(item["metadata"]["uid"], item["metadata"].get("generation")) for item in items]
    return json.dumps(stamps)


def _is_rolled_out() -> bool:
    deployments = objects.listing(NAMESPACE, "deployments")
    for deployment in deployments:
        status, wanted = deployment["status"], deployment["spec"]["replicas"]
        counts = {status.get(count, 0) for count in ("replicas", "updatedReplicas", "readyReplicas")}
        if status.get("observedGeneration") != deployment["metadata"]["generation"] or counts != {wanted}:
            return False
    # Old pods work on until they have ended, with the old settings.
    return bool(deployments) and not any("deletionTimestamp" in pod["metadata"] for pod in pods())


def _wait_until_recording(patience: float) -> None:
    # Admission sees an exec before the API server finds that the pod is on no node, so nothing need start.
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "dev-probe-"},
        "spec": {"schedulerName": "none", "containers": [{"name": "main", "image": f"{REGISTRY}/pause"}]},
    }
    name = run("kubectl", "create", "--filename=-", "--output=name", stdin=json.dumps(pod)).strip()

    def marked() -> str:
        subprocess.run(["kubectl", "exec", name, "--", "true"], capture_output=True)
        return run("kubectl", "get", name, r"--output=jsonpath={.metadata.labels.podshed\.dev/session}")

    try:
        wait_for("the recorder to mark a pod", marked, patience, progress=_EVENTS)
    finally:
        run("kubectl", "delete", name, "--wait=false", "--ignore-not-found")
