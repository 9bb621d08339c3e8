"""The installation under examination. What several checks need is fetched once."""

import asyncio
from functools import cached_property
from typing import NamedTuple

import aiohttp

from podshed.kube.client import ApiError, Client, Unreachable
from podshed.kube.objects import Fields, Object
from podshed.kube.resources import DEPLOYMENTS, PODS, VALIDATING_WEBHOOKS
from podshed.plugin.home import WEBHOOKS_NAME, Webhook, Webhooks, read_state

# No pod can have this name, so the right to exec into it gives nothing away.
PROBE_POD = "podshed:doctor"

_NAME_LABEL = "kubernetes.io/metadata.name"
_PROBE_TIMEOUT = aiohttp.ClientTimeout(total=45, sock_connect=5)  # the API server gives webhooks up to 30 s


class Variable(Fields, frozen=True):
    name: str
    value: str = ""


class _Container(Fields, frozen=True):
    env: tuple[Variable, ...] = ()


class _PodSpec(Fields, frozen=True):
    containers: tuple[_Container, ...] = ()


class _Template(Fields, frozen=True):
    spec: _PodSpec = _PodSpec()


class _Spec(Fields, frozen=True):
    replicas: int = 1
    template: _Template = _Template()


class _Status(Fields, frozen=True):
    ready_replicas: int = 0


class Deployment(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def variables(self) -> dict[str, str]:
        return {each.name: each.value for one in self.spec.template.spec.containers for each in one.env}


class Probe(NamedTuple):
    """How an exec into the pod that can't exist was answered."""

    namespace: str
    recorder_answered: bool
    audit_id: str
    error: ApiError


def exec_webhooks(configuration: Webhooks) -> list[Webhook]:
    return [hook for hook in configuration.webhooks if any("pods/exec" in r.resources for r in hook.rules)]


def covered_namespaces(configuration: Webhooks) -> tuple[str, ...] | None:
    """The chart's `namespaces`, or None for all."""
    for webhook in exec_webhooks(configuration)[:1]:
        for requirement in webhook.namespace_selector.match_expressions:
            if (requirement.key, requirement.operator) == (_NAME_LABEL, "In"):
                return requirement.values
    return None


class Subject:
    def __init__(self, client: Client, home: str) -> None:
        self.client, self.home = client, home

    @cached_property
    def webhooks(self) -> "asyncio.Task[Webhooks | None]":
        return asyncio.create_task(self.client.find(VALIDATING_WEBHOOKS, None, WEBHOOKS_NAME, into=Webhooks))

    @cached_property
    def state(self) -> "asyncio.Task[dict[str, str]]":
        return asyncio.create_task(read_state(self.client, self.home))

    @cached_property
    def probe(self) -> "asyncio.Task[Probe]":
        return asyncio.create_task(self._probe())

    async def deployment(self, component: str) -> Deployment | None:
        return await self.client.find(DEPLOYMENTS, self.home, f"podshed-{component}", into=Deployment)

    async def _probe(self) -> Probe:
        """A webhook that fails open hides its failure, so the recorder proves itself with a warning."""
        configuration = await self.webhooks
        covered = covered_namespaces(configuration) if configuration else None
        namespace = self.client.config.namespace
        if covered and namespace not in covered:
            namespace = covered[0]
        url = self.client.config.server + PODS.path(namespace, PROBE_POD, "exec")
        options = await self.client.connection_options()
        try:
            async with self.client.http.post(
                url,
                params={"command": "true", "stdout": "true"},
                timeout=_PROBE_TIMEOUT,
                allow_redirects=False,
                **options,
            ) as response:
                answered = any('"podshed:' in warning for warning in response.headers.getall("Warning", ()))
                error = ApiError(response.status, await response.read())
                return Probe(namespace, answered, response.headers.get("Audit-Id", ""), error)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unreachable(f"the test exec got no answer: {error or 'it took too long'}") from error
