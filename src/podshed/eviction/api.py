"""The Eviction API, and what its refusals mean."""

import re

import msgspec

from podshed.eviction.blockers import Blocked
from podshed.kube.client import ApiError, Client
from podshed.kube.objects import Metadata
from podshed.kube.resources import PODS
from podshed.marks import keys

# The server gives up after this, so an eviction can't land once its claim has lapsed.
REQUEST_SECONDS = 10

_BUDGET_NAME = re.compile(r"The disruption budget (\S+) ")


class Refused(Exception):
    def __init__(self, blocked: Blocked, status: int) -> None:
        super().__init__(blocked.words)
        self.blocked = blocked
        self.wants_more_pods = status == 429  # unlike two budgets, which no second pod would satisfy


async def evict(client: Client, pod: Metadata, reason: str, *, dry_run: bool = False) -> bool:
    """False if the pod was already gone. Raises Refused if it is certain that nothing was evicted."""
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace, "annotations": {keys.REASON: reason}},
        # A StatefulSet reuses pod names, so evict by UID. With no grace period given, the pod's own holds.
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    params = {"timeout": f"{REQUEST_SECONDS}s", **({"dryRun": "All"} if dry_run else {})}
    path = PODS.path(pod.namespace, pod.name, "eviction")
    try:
        await client.request("POST", path, body=eviction, params=params, into=msgspec.Raw)
    except ApiError as error:
        if error.status == 404 or (error.status == 409 and "UID" in str(error)):
            return False
        if blocked := explain(error):
            raise Refused(blocked, error.status) from error
        raise
    return True


async def force(client: Client, pod: Metadata) -> bool:
    """Delete the pod in spite of its budget, but with its grace period."""
    try:
        return await client.delete(PODS, pod.namespace, pod.name, uid=pod.uid)
    except ApiError as error:
        if blocked := explain(error):
            raise Refused(blocked, error.status) from error
        raise


def explain(error: ApiError) -> Blocked | None:
    """None for trouble that says nothing about this pod."""
    message = str(error)
    causes = " ".join(str(cause.get("message")) for cause in error.details.get("causes") or ())
    if "more than one PodDisruptionBudget" in message:
        words = "more than one disruption budget selects this pod, so Kubernetes refuses to evict it"
        return Blocked("budget", f"{words}. Narrow their selectors.")
    if "disruption budget" in message or error.details.get("kind") == "poddisruptionbudget":
        named = _BUDGET_NAME.search(causes)
        name = named[1] if named else error.details.get("name", "")
        return Blocked("budget", f"disruption budget {name} allows no eviction now".replace("  ", " "))
    if error.status == 403 and " cannot " in message:
        return Blocked("rights", f"podshed lacks a right that it needs to evict this pod: {message}")
    if error.status in (400, 403, 422):
        return Blocked("refused", f"the API server refused the eviction: {message[:500]}")
    return None
