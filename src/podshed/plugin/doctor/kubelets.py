"""The check that the evicter can read the kubelets. It tries them unasked, from where it runs."""

from collections.abc import Collection

import msgspec

from podshed.installation import KUBELET_KEY, METRICS_ACCOUNT, KubeletCheck
from podshed.kube.client import ApiError
from podshed.kube.objects import Object
from podshed.kube.resources import PODS
from podshed.marks import keys
from podshed.marks.pod import read_marks
from podshed.plugin.doctor.findings import REINSTALL, Finding
from podshed.plugin.doctor.installation import Installation
from podshed.plugin.doctor.rights import may_read_node_metrics

_ERRORS_SHOWN = 3
_MEANWHILE = "a session there ends by the audit feed, by `kubectl podshed done` or at maxSession."


async def check_kubelets(installation: Installation) -> Finding:
    stored = _stored_check(await installation.state)
    on_pods: set[str] = set()
    try:
        active = await installation.client.list(
            PODS, None, into=Object, labels=f"{keys.SESSION_LABEL}=active"
        )
        staying = (pod.metadata for pod in active if not pod.metadata.deletion_timestamp)
        on_pods.update(filter(None, (read_marks(metadata).state.kubelet_error for metadata in staying)))
        if not await may_read_node_metrics(installation):
            return Finding("failed", f"account {METRICS_ACCOUNT} may not get nodes/metrics", REINSTALL)
    except ApiError as error:
        if error.status != 403 or not (stored or on_pods):
            raise
    return judge_kubelets(stored, on_pods)


def judge_kubelets(check: KubeletCheck | None, on_pods: Collection[str]) -> Finding:
    """`on_pods` are the errors that pods with an open session show, whether or not their node was tried."""
    stored = (check.error, *check.more_errors) if check and check.error else ()
    if errors := sorted({*stored, *on_pods})[:_ERRORS_SHOWN]:
        others = max(len({*stored, *on_pods}), check.failed if check else 0) - len(errors)
        return Finding(
            "failed",
            "; ".join(errors) + (f"; and {others} more" if others else ""),
            "Let the evicter's pods reach the kubelets' port, 10250, and set evicter.verifyKubelets to false "
            f"if their certificates are self-signed. Until then, {_MEANWHILE}",
        )
    if check is None or not check.tried:
        return Finding("unchecked", "no evicter has tried a kubelet yet")
    read = f"the evicter can read {_which(check)}"
    if not check.not_ready:
        return Finding("ok", read)
    unnamed = check.not_ready - len(check.not_ready_names)
    names = ", ".join(check.not_ready_names) + (f" and {unnamed} more" if unnamed else "")
    fix = f"See `kubectl describe node`. Meanwhile, {_MEANWHILE}"
    return Finding("warning", f"{read}; not ready, and not tried: {names}", fix)


def _which(check: KubeletCheck) -> str:
    ready = check.nodes - check.not_ready
    nodes = "ready node" if check.not_ready else "node"
    if check.tried < ready:
        return f"the kubelets of a sample of {check.tried} of the {ready} {nodes}s, drawn anew for each round"
    return f"the kubelet of the one {nodes}" if ready == 1 else f"the kubelets of all {ready} {nodes}s"


def _stored_check(state: dict[str, str]) -> KubeletCheck | None:
    try:
        return msgspec.json.decode(state.get(KUBELET_KEY, ""), type=KubeletCheck)
    except (msgspec.DecodeError, RecursionError):
        return None
