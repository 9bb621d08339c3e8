"""Finding podshed's own namespace, and what is stored there."""

from contextlib import suppress
from datetime import UTC, datetime

from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client
from podshed.kube.objects import ConfigMap, Fields, Object
from podshed.kube.resources import CONFIG_MAPS, VALIDATING_WEBHOOKS
from podshed.marks.pause import STATE_CONFIG_MAP, Pause, read_pause

WEBHOOKS_NAME = "podshed"


class Service(Fields, frozen=True):
    namespace: str


class ClientConfig(Fields, frozen=True):
    service: Service | None = None
    ca_bundle: bytes = b""


class Requirement(Fields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(Fields, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()


class WebhookRule(Fields, frozen=True):
    resources: tuple[str, ...] = ()


class Webhook(Fields, frozen=True):
    name: str
    client_config: ClientConfig = ClientConfig()
    failure_policy: str = "Fail"
    namespace_selector: LabelSelector = LabelSelector()
    rules: tuple[WebhookRule, ...] = ()


class Webhooks(Object, frozen=True):
    webhooks: tuple[Webhook, ...] = ()

    @property
    def home(self) -> str | None:
        services = (webhook.client_config.service for webhook in self.webhooks)
        return next((service.namespace for service in services if service), None)


async def find_home(client: Client, fallback: str) -> str:
    """A cluster has one installation, and its webhooks point at it."""
    try:
        return (await client.get(VALIDATING_WEBHOOKS, None, WEBHOOKS_NAME, into=Webhooks)).home or fallback
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return fallback


async def read_state(client: Client, home: str) -> dict[str, str]:
    state = await client.find(CONFIG_MAPS, home, STATE_CONFIG_MAP, into=ConfigMap)
    return state.data if state else {}


async def visible_pause(client: Client, home: str) -> Pause | None:
    """The pause in force, if there is one and the user may see it."""
    try:
        state = await read_state(client, home)
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    with suppress(PodshedError):  # doctor reports one that can't be read
        pause = read_pause(state)
        return pause if pause and pause.until > datetime.now(UTC) else None
    return None
