"""Adding witnesses to pods. Nothing that goes wrong here holds up the rest of a pod's pass."""

import asyncio
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from prometheus_client import Counter

from podshed.eviction.forecast import forecast
from podshed.eviction.owners import Owners
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.denials import is_lasting, quote
from podshed.kube.events import Events, reference
from podshed.kube.leaderelection import Lease, NotLeader
from podshed.kube.nodes import Node
from podshed.kube.objects import Pod
from podshed.kube.pod_log import log_about
from podshed.kube.resources import NODES, PODS
from podshed.marks.pod import Marks
from podshed.marks.witness import ON_WINDOWS, witnesses_of
from podshed.policy.rules import Policy
from podshed.sessions.ends.evidence import Open
from podshed.sessions.witness.container import Details, WitnessSettings, witness_container
from podshed.sessions.witness.plan import Need, needs

_PATIENCE_SECONDS = 5
_AFTER_ERROR, _AFTER_REFUSAL = timedelta(seconds=5), timedelta(seconds=30)
# With nobody inside and less time left, a witness would not get to report.
_TOO_LATE = timedelta(seconds=5)

_TRIES = Counter("podshed_witnesses", "Tries at adding a witness: added or failed.", ["result"])
_TRIES.labels("added")
_TRIES.labels("failed")


@dataclass(frozen=True)
class Outcome:
    error: str = ""
    again: datetime | None = None
    pod: Pod | None = None  # with the witness that was added


class Witnesses:
    """Without settings, it adds none."""

    def __init__(
        self,
        client: Client,
        lease: Lease,
        events: Events,
        settings: WitnessSettings | None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self._client, self._lease, self._events = client, lease, events
        self._settings, self._clock, self._owners = settings, clock, Owners(client, clock)
        self._resting_until: dict[Hashable, datetime] = {}

    def forget(self, key: Hashable) -> None:
        self._resting_until.pop(key, None)

    async def attend(
        self, key: Hashable, pod: Pod, marks: Marks, policy: Policy, settled_at: Mapping[Open, datetime]
    ) -> Outcome:
        """Adds one at most."""
        now, error = self._clock.now(), marks.state.witness_error
        if self._settings is None or not marks.session_label:
            return Outcome()
        need = next(needs(pod, marks, policy, settled_at, now), None)
        # In an incident, a notice would warn the intruder, and another container would disturb the evidence.
        if need is None or marks.claimed(now) or marks.state.keystone or marks.taint in ("now", "quarantine"):
            has_come = any(each.finished is None for each in witnesses_of(pod))
            return Outcome("" if has_come else error)
        if now < (until := self._resting_until.get(key, now)):
            return Outcome(error, until)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._add(self._settings, pod, marks, policy, need, now)
        except NotLeader:
            raise
        except (KubeError, TimeoutError) as failure:
            if isinstance(failure, ApiError) and failure.status in (404, 409) and not is_lasting(failure):
                raise
            cause = quote(failure) or f"no answer within {_PATIENCE_SECONDS} s"
            rest = _AFTER_REFUSAL if is_lasting(failure) else _AFTER_ERROR
            rest = max(rest, timedelta(seconds=getattr(failure, "retry_after", None) or 0))
        self._resting_until[key] = until = self._clock.now() + rest
        words = f"the witness could not be added: {cause}"
        _TRIES.labels("failed").inc()
        if words != error:
            log_about(pod.metadata, "witness not added", container=need.container, error=cause)
            about = reference(PODS, pod.metadata)
            self._events.emit(pod.metadata.namespace, about, "WitnessNotAdded", words, warning=True)
        return Outcome(words, until)

    async def _add(
        self, settings: WitnessSettings, pod: Pod, marks: Marks, policy: Policy, need: Need, now: datetime
    ) -> Outcome:
        client, metadata = self._client, pod.metadata
        if marks.state.witness_error == ON_WINDOWS:
            return Outcome(ON_WINDOWS)
        workload = await self._owners.workload_of(pod, marks.state, fresh=False)
        fate, linger = forecast(pod, marks, workload, policy, now)
        if fate == "evict" and linger < _TOO_LATE and not marks.active:
            return Outcome(marks.state.witness_error)
        node = await client.find(NODES, None, pod.spec.node_name, into=Node)
        if node and node.status.node_info.operating_system == "windows":
            return Outcome(ON_WINDOWS)
        details = await client.get(PODS, metadata.namespace, metadata.name, into=Details)
        if details.metadata.uid != metadata.uid:  # a StatefulSet's next pod
            return Outcome()
        container = witness_container(settings, pod, details, need, (fate, linger), now)
        # No resourceVersion, which would keep failing on a pod that a script enters all the time.
        patch = {"metadata": {"uid": metadata.uid}, "spec": {"ephemeralContainers": [container]}}
        self._lease.check()
        pod = await client.patch(
            PODS,
            metadata.namespace,
            metadata.name,
            patch,
            into=Pod,
            how="strategic",
            subresource="ephemeralcontainers",
        )
        _TRIES.labels("added").inc()
        log_about(metadata, "witness added", container=need.container, witness=container["name"])
        return Outcome(pod=pod)
