"""Carrying out an edit on the chosen pods. A failure on one pod doesn't stop the others."""

import asyncio
import random
import time
from datetime import UTC, datetime

import msgspec

from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client
from podshed.kube.objects import Pod
from podshed.kube.resources import PODS
from podshed.plugin.connection import run
from podshed.plugin.edits import Busy, Edit, Plan
from podshed.plugin.flags import Choice, Connection
from podshed.plugin.output import print_json, say, warn
from podshed.plugin.selection import matching_pods, place_of
from podshed.service.tasks import in_background

_AT_ONCE = 8
_PATIENCE_SECONDS = 15


class Outcome(msgspec.Struct):
    """Public, as `-o json`."""

    namespace: str
    name: str
    result: str  # changed, unchanged or failed
    message: str


def edit_pods(
    connection: Connection, choice: Choice, edit: Edit, *, dry_run: bool = False, as_json: bool = False
) -> None:
    outcomes = run(connection, lambda client: _edit_all(client, choice, edit, dry_run, as_json))
    if as_json:
        print_json({"dryRun": dry_run, "pods": outcomes})
    failures = sum(outcome.result == "failed" for outcome in outcomes)
    if failures and len(outcomes) == 1:
        raise PodshedError(_line(outcomes[0], choice))
    if failures:
        raise PodshedError(f"{failures} of {len(outcomes)} pods could not be changed")


async def _edit_all(client: Client, choice: Choice, edit: Edit, dry_run: bool, quiet: bool) -> list[Outcome]:
    targets: list[tuple[str, str, Pod | None]] = [
        (client.config.namespace, name, None) for name in choice.names
    ]
    if not targets:
        pods = filter(edit.concerns, await matching_pods(client, choice))
        targets = [(pod.metadata.namespace, pod.metadata.name, pod) for pod in pods]
    if not targets:
        warn(f"Nothing to do: no such pods in {place_of(client, choice)}.")
    user = await client.username() if edit.is_signed else ""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def attempt(namespace: str, name: str, pod: Pod | None) -> Outcome:
        async with turns:
            try:
                plan = await _apply(client, namespace, name, pod, edit, user, dry_run)
            except PodshedError as error:
                if isinstance(error, ApiError) and error.status == 401:
                    raise
                return Outcome(namespace, name, "failed", _explain(error, namespace, edit))
        return Outcome(namespace, name, "changed" if plan.patch else "unchanged", plan.message)

    outcomes = []
    async with in_background(attempt(*target) for target in targets) as tasks:
        for task in tasks:
            outcomes.append(outcome := await task)
            if outcome.result != "failed" and not quiet:
                say(_line(outcome, choice) + (" (dry run)" if dry_run else ""))
            elif outcome.result == "failed" and len(tasks) > 1:
                warn(f"podshed: {_line(outcome, choice)}")
    return outcomes


async def _apply(
    client: Client, namespace: str, name: str, pod: Pod | None, edit: Edit, user: str, dry_run: bool
) -> Plan:
    was_matched = pod is not None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    pod = pod or await client.get(PODS, namespace, name, into=Pod)
    uid = pod.metadata.uid
    while True:
        try:
            plan = (await edit.prepared_for(pod, client)).plan(pod, user, datetime.now(UTC))
            if plan.patch:
                params = {"fieldManager": "kubectl-podshed", **({"dryRun": "All"} if dry_run else {})}
                await client.patch(PODS, namespace, name, plan.patch, into=msgspec.Raw, how="merge", **params)
            return plan
        except (Busy, ApiError) as error:
            asked = error.retry_after if isinstance(error, ApiError) else None
            # After a 5xx the patch may have landed, so the plan is made afresh from the pod.
            may_pass = isinstance(error, Busy) or error.status in (404, 409, 429) or asked is not None
            if not may_pass or time.monotonic() + (asked or 0) > deadline:
                raise
            await asyncio.sleep((asked or 0) + random.uniform(0.02, 0.3))
        pod = await client.find(PODS, namespace, name, into=Pod)
        # A StatefulSet's next pod has the same name, and is not the one that was meant.
        if pod is None or pod.metadata.uid != uid:
            if was_matched:
                return Plan("is gone")
            raise PodshedError("too late, it is gone")


def _explain(error: PodshedError, namespace: str, edit: Edit) -> str:
    status = error.status if isinstance(error, ApiError) else None
    if status == 404:
        return f"there is no such pod in namespace {namespace}"
    # An admission policy's own words follow a long preamble.
    _, denied, words = str(error).partition(" denied request: ")
    text = words if denied else str(error)
    return f"{text.rstrip('.')}. {edit.advice}" if edit.advice and (denied or status == 403) else text


def _line(outcome: Outcome, choice: Choice) -> str:
    place = f" in {outcome.namespace}" if choice.all_namespaces else ""
    return f"pod/{outcome.name}{place}{':' if outcome.result == 'failed' else ''} {outcome.message}"
