"""Following the policy through a watch: a mounted ConfigMap would lag by a minute or more."""

from collections.abc import Callable

import structlog
from prometheus_client import Gauge

from podshed.errors import PodshedError
from podshed.installation import POLICY_CONFIG_MAP, POLICY_KEY
from podshed.kube.client import Client
from podshed.kube.events import Events, reference
from podshed.kube.informer import config_map_informer
from podshed.kube.objects import ConfigMap
from podshed.kube.resources import CONFIG_MAPS
from podshed.policy.parser import parse_policy
from podshed.policy.rules import Policy

_VALID = Gauge(
    "podshed_policy_valid", "0 while the stored policy is unusable and an earlier one is in force."
)

log = structlog.get_logger()


class PolicyInformer:
    """Until a good policy has been read, sessions are marked and nothing is evicted."""

    def __init__(self, client: Client, namespace: str, events: Events) -> None:
        self.current = Policy(dry_run=True)
        self.on_change: Callable[[], None] = lambda: None
        self.informer = config_map_informer(client, namespace, POLICY_CONFIG_MAP, self._load)
        self._events = events

    def _load(self, stored: ConfigMap) -> None:
        try:
            if stored.metadata.uid not in self.informer.objects:
                raise PodshedError(f"ConfigMap {POLICY_CONFIG_MAP} was deleted")
            if POLICY_KEY not in stored.data:
                raise PodshedError(f"ConfigMap {POLICY_CONFIG_MAP} has no key {POLICY_KEY}")
            self.current = parse_policy(stored.data[POLICY_KEY])
        except PodshedError as error:
            _VALID.set(0)
            log.error("policy refused", error=str(error))
            about = reference(CONFIG_MAPS, stored.metadata)
            message = f"{error}. The last good policy stays in force."
            self._events.emit(stored.metadata.namespace, about, "PolicyRefused", message, warning=True)
            return
        _VALID.set(1)
        log.info("policy loaded", version=stored.metadata.resource_version)
        self.on_change()
