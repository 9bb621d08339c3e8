"""Trying, for `doctor`, whether pods would take a session's marks. Nothing is stored."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from podshed.kube.client import Client, KubeError
from podshed.kube.denials import is_lasting, quote
from podshed.kube.objects import Pod
from podshed.kube.resources import PODS, could_be_name
from podshed.marks.dry_run import PODS_AT_ONCE, DryRun
from podshed.marks.pod import marks_patch, read_marks
from podshed.marks.records import Session, bounded
from podshed.marks.summary import fold

_PATIENCE_SECONDS = 7


async def try_marks(client: Client, namespace: str, names: Sequence[str], user: str) -> DryRun:
    async def cause_of_refusal(name: str) -> str | None:
        """Empty if the pod would be marked, and None if that isn't known."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await _try_mark(client, namespace, name, user)
        except TimeoutError:
            return f"no answer within {_PATIENCE_SECONDS} s, as when another admission webhook hangs"
        except KubeError as error:
            return quote(error) if is_lasting(error) else None
        return ""

    names = [name for name in names[:PODS_AT_ONCE] if could_be_name(name)]
    causes = await asyncio.gather(*map(cause_of_refusal, names))
    refused = [(name, cause) for name, cause in zip(names, causes, strict=True) if cause]
    pod, cause = refused[0] if refused else ("", "")
    return DryRun(sum(each is not None for each in causes), len(refused), pod, cause)


async def _try_mark(client: Client, namespace: str, name: str, user: str) -> None:
    metadata = (await client.get(PODS, namespace, name, into=Pod)).metadata
    session = Session(bounded(user), "exec", "", "", datetime.now(UTC), "mark", "", metadata.uid)
    wanted = fold(read_marks(metadata).with_session("dry-run", session)).with_origin(metadata)
    if patch := marks_patch(metadata, wanted):
        del patch["metadata"]["resourceVersion"]  # a busy pod's conflict would hide the rules' verdict
        await client.patch(PODS, namespace, name, patch, into=msgspec.Raw, dryRun="All")
