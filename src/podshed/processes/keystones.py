"""Where keystones meet the evicter."""

from collections.abc import Callable, Mapping
from datetime import datetime

from podshed.eviction.permitting import Blocked
from podshed.kube.client import Client
from podshed.kube.events import Events
from podshed.kube.leasing import Lease
from podshed.kube.objects import Owner, Pod
from podshed.marks.pod import Marks


class Keystones:
    def __init__(
        self,
        client: Client,
        lease: Lease,
        events: Events,
        namespace: str,
        state: Callable[[], Mapping[str, str]],
    ) -> None:
        pass

    def observe(self, pod: Pod, marks: Marks, now: datetime) -> Marks:
        return marks

    async def intercept(self, pod: Pod, marks: Marks, owner: Owner | None, now: datetime) -> Blocked | None:
        return None

    async def evicted(self, pod: Pod, marks: Marks, owner: Owner | None, now: datetime) -> None:
        pass
