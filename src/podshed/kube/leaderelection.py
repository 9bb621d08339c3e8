"""Leader election on a Lease.

Expiry is judged on this process's own monotonic clock, from when it saw the Lease change, so the clocks of
nodes need not agree. The leader gives up well before a rival may take over.
"""

import asyncio
import os
import secrets
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import structlog

from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.denials import is_lasting
from podshed.kube.objects import Json
from podshed.kube.resources import LEASES

LEASE_SECONDS = 15
_TRUST_SECONDS = 10.0
_RENEW_SECONDS = 2.0
_POLL_SECONDS = 1.0
_STOOD_DOWN, _STOOD_DOWN_SECONDS = "stood-down", 60

log = structlog.get_logger()


class NotLeader(KubeError):
    """The Lease may have passed to another process."""


def renewal_delay(asked: float, trusted_for: float) -> float:
    """A leader waits as long as a busy server has asked, but tries once more before its trust runs out."""
    return min(max(_RENEW_SECONDS, min(asked, trusted_for - _RENEW_SECONDS)), trusted_for)


class Lease:
    """Needs `get` and `update` on the named Lease, and `create` on Leases in its namespace."""

    def __init__(self, client: Client, namespace: str, name: str, clock: Clock = SYSTEM_CLOCK) -> None:
        self._client, self._namespace, self._name, self._clock = client, namespace, name, clock
        # A restarted container has its predecessor's pod name, but must not inherit its term.
        self.identity = f"{os.environ.get('HOSTNAME') or socket.gethostname()}_{secrets.token_hex(4)}"
        self._trusted_until = 0.0
        self._seen: tuple[str, float] = ("", 0.0)
        self._has_looked = False
        self._asked_wait = 0.0

    @property
    def held(self) -> bool:
        return self._clock.monotonic() < self._trusted_until

    def check(self) -> None:
        """Call right before a write: a process that was frozen wakes up in the middle of its work."""
        if not self.held:
            raise NotLeader(f"this process no longer holds Lease {self._name}")

    async def lead(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `work` afresh in every term. It is cancelled when the Lease is lost; cancelling hands over."""
        try:
            while True:
                while not await self._try_to_hold():
                    await asyncio.sleep(max(_POLL_SECONDS, self._asked_wait))
                log.info("leading", lease=self._name, identity=self.identity)
                async with asyncio.TaskGroup() as term:
                    working = term.create_task(work())
                    await self._keep()
                    working.cancel()
                log.warning("lost the lease", lease=self._name)
        finally:
            await self._release()

    async def seize(self) -> None:
        """Keep all running processes from leading for a minute. One that starts later, as after a
        reinstall, may lead at once. Returns when the leader has had time to notice. Raises if it is refused.
        """
        self.identity = _STOOD_DOWN
        while not await self._try_to_hold(by_force=True):
            await asyncio.sleep(max(_POLL_SECONDS / 10, self._asked_wait))
        await asyncio.sleep(_RENEW_SECONDS + _POLL_SECONDS)

    async def _keep(self) -> None:
        while self.held:
            await asyncio.sleep(
                renewal_delay(self._asked_wait, self._trusted_until - self._clock.monotonic())
            )
            if self.held:
                await self._try_to_hold()

    async def _try_to_hold(self, *, by_force: bool = False) -> bool:
        began, self._asked_wait = self._clock.monotonic(), 0.0
        patience = self._trusted_until - began if self.held else _TRUST_SECONDS
        try:
            async with asyncio.timeout(min(patience, _TRUST_SECONDS / 2)):
                taken = await self._take(by_force)
        except (KubeError, TimeoutError) as error:
            if by_force and isinstance(error, ApiError) and (is_lasting(error) or error.status in (401, 404)):
                raise  # waiting mends no login, and makes no namespace
            if isinstance(error, KubeError):
                self._asked_wait = error.retry_after or 0.0
            if not (isinstance(error, ApiError) and error.status == 409):
                log.warning("can't reach the lease", lease=self._name, error=str(error) or "timed out")
            return False
        self._trusted_until = began + _TRUST_SECONDS if taken else 0.0
        return taken

    async def _take(self, by_force: bool) -> bool:
        lease = await self._client.find(LEASES, self._namespace, self._name, into=Json, patience=0)
        now = self._clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        seconds = _STOOD_DOWN_SECONDS if by_force else LEASE_SECONDS
        mine = {"holderIdentity": self.identity, "leaseDurationSeconds": seconds, "renewTime": now}
        is_newcomer, self._has_looked = not self._has_looked, True
        if lease is None:
            body = {"metadata": {"name": self._name}, "spec": {**mine, "acquireTime": now}}
            await self._client.create(LEASES, self._namespace, body, into=Json)
            return True
        spec = lease.setdefault("spec", {})
        if spec.get("holderIdentity") != self.identity:
            holder = spec.get("holderIdentity")
            is_free = not holder or (holder == _STOOD_DOWN and is_newcomer)
            if not (is_free or by_force or self._has_expired(spec)):
                return False
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        spec |= mine
        await self._client.replace(LEASES, self._namespace, self._name, lease, into=Json)
        return True

    def _has_expired(self, spec: Json) -> bool:
        record = f"{spec['holderIdentity']} {spec.get('renewTime')}"
        if record != self._seen[0]:
            self._seen = (record, self._clock.monotonic())
        return self._clock.monotonic() - self._seen[1] > float(
            spec.get("leaseDurationSeconds", LEASE_SECONDS)
        )

    async def _release(self) -> None:
        self._trusted_until = 0.0
        # If this fails the Lease simply runs out.
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(3):
                lease = await self._client.get(LEASES, self._namespace, self._name, into=Json)
                if lease.get("spec", {}).get("holderIdentity") == self.identity:
                    lease["spec"]["holderIdentity"] = ""
                    await self._client.replace(LEASES, self._namespace, self._name, lease, into=Json)
