"""The step before podshed is uninstalled. A pod in a surge has no controller, and would run on for ever."""

import structlog

from podshed.evicter.main import LEASE_NAME, Settings
from podshed.evicter.pod_cache import SELECTORS, scopes
from podshed.eviction.api import Refused, evict
from podshed.eviction.workloads import Workloads
from podshed.kube.client import ApiError, Client
from podshed.kube.config import load_config
from podshed.kube.leaderelection import Lease
from podshed.kube.objects import Pod
from podshed.kube.pod_log import log_about
from podshed.kube.resources import PODS
from podshed.marks import keys
from podshed.marks.pod import marks_patch, read_marks

log = structlog.get_logger()


async def run_stand_down(settings: Settings) -> None:
    async with Client(load_config()) as client:
        lease = Lease(client, settings.namespace, LEASE_NAME)
        await lease.seize()  # or the leader could start another surge before it is deleted
        for namespace in scopes(settings.namespaces):
            for selector in SELECTORS:
                labels = f"{selector},!{keys.TEMPLATE_HASH_LABEL}"
                for pod in await client.list(PODS, namespace, into=Pod, labels=labels):
                    await _end_surge(client, pod)


async def _end_surge(client: Client, pod: Pod | None) -> None:
    while pod and not pod.metadata.deletion_timestamp and (marks := read_marks(pod.metadata)).state.surge:
        where = pod.metadata.namespace, pod.metadata.name
        try:
            if (await Workloads(client).of(pod, marks.state)).owner:
                patch = marks_patch(pod.metadata, marks.with_state(surge=None))
                await client.patch(PODS, *where, patch, into=Pod)
            else:
                await evict(client, pod.metadata, "its ReplicaSet is gone, and podshed is being uninstalled")
        except Refused as refusal:
            log.error("pod left behind", namespace=where[0], pod=where[1], why=str(refusal))
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            pod = await client.find(PODS, *where, into=Pod)
            continue
        else:
            log_about(pod.metadata, "surge undone", why="podshed is being uninstalled")
        return
