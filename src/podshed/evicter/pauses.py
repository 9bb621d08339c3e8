"""The leader's part in the log of pauses: it confirms them, and tells the receivers."""

from msgspec.structs import replace

from podshed.history import pauses
from podshed.history.notify.notifications import about_pause
from podshed.history.notify.notifier import Notifier
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.installation import STATE_CONFIG_MAP
from podshed.kube.client import Client
from podshed.kube.events import Events
from podshed.kube.objects import ConfigMap
from podshed.kube.resources import CONFIG_MAPS
from podshed.kube.workqueue import WorkQueue

_OWNER = "evictions"


class Pauses:
    def __init__(
        self,
        client: Client,
        events: Events,
        namespace: str,
        notifier: Notifier,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self._client, self._namespace = client, namespace
        self._store = pauses.PauseLogStore(client, events, namespace)
        self._notifier, self._clock = notifier, clock
        self._queue: WorkQueue[str] = WorkQueue(self._attend, workers=1)

    async def run(self) -> None:
        self.notice()
        await self._queue.run()

    def notice(self) -> None:
        self._queue.add(STATE_CONFIG_MAP)

    async def _attend(self, name: str) -> None:
        now, state = (
            self._clock.now(),
            await self._client.find(CONFIG_MAPS, self._namespace, name, into=ConfigMap),
        )

        def change(known: pauses.PauseLog) -> pauses.PauseLog:
            known = pauses.observe(known, state, now)
            return replace(known, unsent=self._notifier.remaining(_OWNER, None, known.unsent))

        stored = await self._store.update(change)
        notifications = {event.id: about_pause(_OWNER, event) for event in stored.events}
        self._notifier.send(_OWNER, None, stored.unsent, notifications.get, self.notice)
