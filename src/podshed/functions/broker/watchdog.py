"""Deletes a broker's pods when the broker is killed. Until then it is only a shell that waits on a pipe."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from podshed.functions.broker.podspec import RUN_LABEL
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.objects import Object
from podshed.kube.resources import PODS


@contextmanager
def watchdog(namespace: str, run: str, context: str | None) -> Iterator[None]:
    """It goes by `run`, so it leaves alone the pods of a broker that takes over the same socket."""
    sweep = [sys.executable, "-P", "-m", __name__, namespace, run, context or ""]
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read dismissed || exec "$@"', "podshed-watchdog", *sweep],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # a caller that gives up may kill the whole process group
    ) as process:
        try:
            yield
        finally:
            process.communicate(b"\n")


async def _delete_pods(namespace: str, run: str, context: str) -> None:
    async with Client(load_config(context=context)) as client:
        for pod in await client.list(PODS, namespace, into=Object, labels=f"{RUN_LABEL}={run}"):
            await client.delete(PODS, namespace, pod.metadata.name, gracePeriodSeconds=0)


if __name__ == "__main__":
    asyncio.run(_delete_pods(*sys.argv[1:]))
