"""Trying a kubelet before any session depends on it, and leaving the result where `doctor` finds it."""

import asyncio
from collections.abc import Callable, Mapping

import msgspec
import structlog

from podshed.kube.applying import apply_key
from podshed.kube.client import Client, KubeError
from podshed.marks.installation import KUBELET_KEY, STATE_CONFIG_MAP, KubeletCheck
from podshed.sessions.streams import Kubelets

_SECONDS_WHILE_GOOD, _SECONDS_WHILE_BAD = 300, 10

log = structlog.get_logger()


async def check_kubelet(
    client: Client, namespace: str, node: str, kubelets: Kubelets, state: Callable[[], Mapping[str, str]]
) -> None:
    while True:
        error = (await kubelets.read(node)).error
        result = msgspec.json.encode(KubeletCheck(node, error)).decode()
        if state().get(KUBELET_KEY) != result:
            try:
                await apply_key(client, namespace, STATE_CONFIG_MAP, KUBELET_KEY, result)
            except KubeError as failure:
                error = str(failure)
                log.warning("can't store the kubelet check", error=error)
        await asyncio.sleep(_SECONDS_WHILE_BAD if error else _SECONDS_WHILE_GOOD)
