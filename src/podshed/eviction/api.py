"""The Eviction API, and what the API server's refusals mean."""

import re

import msgspec

from podshed.eviction.causes import Blocked, Cause
from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.denials import is_denial, is_lasting, quote
from podshed.kube.objects import Metadata
from podshed.kube.resources import PODS
from podshed.marks import keys

# The server gives up after this, so an eviction can't land once its claim has lapsed.
_REQUEST_SECONDS = 10

_BUDGET_NAME = re.compile(r"The disruption budget (\S+) ")


async def evict(client: Client, pod: Metadata, reason: str, *, dry_run: bool = False) -> bool:
    """False if the pod was already gone."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace, "annotations": {keys.REASON: reason}},
        # A StatefulSet reuses pod names, so evict by UID. With no grace period given, the pod's own holds.
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    params = {"timeout": f"{_REQUEST_SECONDS}s", **({"dryRun": "All"} if dry_run else {})}
    path = PODS.path(pod.namespace, pod.name, "eviction")
    try:
        await client.request("POST", path, body=eviction, params=params, into=msgspec.Raw)
    except ApiError as error:
        if error.status == 404 or (error.status == 409 and "UID" in str(error)):
            return False
        raise
    return True


async def force(client: Client, pod: Metadata) -> bool:
    """Delete the pod in spite of its budget, but with its grace period."""
    return await client.delete(PODS, pod.namespace, pod.name, uid=pod.uid)


def refusal(error: KubeError, request: str) -> Blocked | None:
    """None unless it is certain that the request had no effect, and that trying at once won't help."""
    if not isinstance(error, ApiError):
        return None
    message = str(error)
    if is_denial(error):
        return Cause.REFUSED(request=request, error=quote(error))
    if "more than one PodDisruptionBudget" in message:
        return Cause.BUDGETS()
    if "disruption budget" in message or error.details.get("kind") == "poddisruptionbudget":
        causes = " ".join(str(cause.get("message")) for cause in error.details.get("causes") or ())
        named = _BUDGET_NAME.search(causes)
        name = named[1] if named else error.details.get("name")
        return Cause.BUDGET(name=f"{name} " if name else "")
    if error.status == 403 and " cannot " in message:
        return Cause.RIGHTS(error=message)
    return Cause.REFUSED(request=request, error=quote(error)) if is_lasting(error) else None


def trouble(error: KubeError, request: str) -> Blocked:
    """The error's own text may differ each time, and each change of the words is a write."""
    return Cause.ERROR(
        request=request, error=f"status {error.status}" if isinstance(error, ApiError) else "no answer"
    )
