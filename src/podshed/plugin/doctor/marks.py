"""The check that pods take a session's marks, whatever other admission rules the cluster has."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from podshed.kube.denials import is_denial, quote
from podshed.kube.objects import Metadata, Object
from podshed.kube.resources import PODS
from podshed.marks.deferred import Deferred
from podshed.marks.dry_run import DRY_RUN_POD, PODS_AT_ONCE, DryRun, read_dry_run
from podshed.plugin.doctor.findings import Finding, some_of
from podshed.plugin.doctor.installation import Installation, Probe
from podshed.plugin.home import read_deferred_sessions
from podshed.plugin.setup import covered_namespaces

SAMPLE_SIZE = 200

_CALLS_AT_ONCE = 4
_EXEMPT = (
    "Exempt the accounts podshed-recorder and podshed-evicter from the rule, or bring the pods into line "
    "with it: see docs/reference/clusters.md. Until then, sessions there are deferred, "
    "or with strict refused."
)


class Trial(NamedTuple):
    probe: Probe
    result: DryRun | None


def one_per_workload(pods: Iterable[Metadata]) -> list[Metadata]:
    """A workload's pods look alike to a rule. Namespaces take turns, so a first part covers most of them."""
    by_namespace: dict[str, dict[str, Metadata]] = {}
    for pod in pods:
        if not pod.deletion_timestamp:
            by_namespace.setdefault(pod.namespace, {}).setdefault((pod.controller or pod).uid, pod)
    rounds = zip_longest(*(workloads.values() for workloads in by_namespace.values()))
    return [pod for pod in chain.from_iterable(rounds) if pod]


async def check_marking(installation: Installation) -> Finding:
    configuration, probe = await installation.webhooks, await installation.probe
    if configuration is None or not probe.recorder_answered:
        if probe.error.status == 403:
            raise probe.error
        return Finding("unchecked", "dry runs need a recorder that answers")
    running = [
        pod.metadata
        for namespace in covered_namespaces(configuration) or [None]
        for pod in await installation.client.list(PODS, namespace, into=Object, fields="status.phase=Running")
    ]
    workloads = one_per_workload(running)
    trials = await _try_marks(installation, workloads[:SAMPLE_SIZE])
    return judge_marking(
        trials, len(workloads), await read_deferred_sessions(installation.client, installation.home)
    )


async def _try_marks(installation: Installation, pods: Sequence[Metadata]) -> list[Trial]:
    names: dict[str, list[str]] = {}
    for pod in pods:
        names.setdefault(pod.namespace, []).append(pod.name)
    slots = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def ask(namespace: str, some: Sequence[str]) -> Trial:
        async with slots:
            probe = await installation.knock(namespace, DRY_RUN_POD, some)
        return Trial(probe, read_dry_run(probe.error.warnings))

    calls = [
        ask(namespace, own[start : start + PODS_AT_ONCE])
        for namespace, own in names.items()
        for start in range(0, len(own), PODS_AT_ONCE)
    ]
    return await asyncio.gather(*calls)


def judge_marking(trials: Sequence[Trial], workloads: int, deferred: Sequence[Deferred]) -> Finding:
    results = [(probe.namespace, result) for probe, result in trials if result]
    tried = sum(result.tried for _, result in results)
    if refused := {namespace: result for namespace, result in reversed(results) if result.refused}:
        count = sum(result.refused for _, result in results)
        return Finding(
            "failed", f"{count} of {tried} dry runs of a mark were refused: {_quotes(refused)}", _EXEMPT
        )
    if deferred:
        first = deferred[0]
        waiting = f"sessions wait for their pods' marks, as on {first.namespace}/{first.pod}"
        return Finding("failed", f"{len(deferred)} {waiting}: {first.cause}", _EXEMPT)
    others = [probe for probe, result in trials if result is None]
    if unseen := sorted({p.namespace for p in others if p.error.status == 404 and not p.recorder_answered}):
        return Finding(
            "warning",
            f"the recorder did not answer in {some_of(unseen)}, so sessions there go unrecorded",
            "Look for terms in the webhook's namespaceSelector, as AKS adds them: "
            "see docs/reference/clusters.md.",
        )
    if others:
        error = others[0].error
        if not tried and error.status == 403 and not is_denial(error):
            raise error
        where = some_of(sorted({probe.namespace for probe in others}))
        return Finding("unchecked", f"{tried} dry runs passed, but none was made in {where}: {quote(error)}")
    if not tried:
        return Finding("unchecked", "there is no running pod to try a mark on")
    which = f"a sample of {tried} of the {workloads}" if tried < workloads else f"each of the {workloads}"
    return Finding("ok", f"a dry run marked a pod of {which} running workloads")


def _quotes(refused: Mapping[str, DryRun]) -> str:
    """Each rule once, with the namespaces that it holds in."""
    by_cause: dict[str, list[str]] = {}
    for namespace, result in sorted(refused.items()):
        by_cause.setdefault(result.cause, []).append(f"{namespace}/{result.pod}")
    quotes = [f"{some_of(pods, 3)}: {cause}" for cause, pods in islice(by_cause.items(), 3)]
    return "; ".join(quotes) + (f"; and {len(by_cause) - 3} more causes" if len(by_cause) > 3 else "")
