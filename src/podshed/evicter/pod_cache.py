"""The pods that the evicter has to do with. Its cost follows their number, not the size of the cluster."""

from collections.abc import Callable, Sequence

from podshed.kube.client import Client
from podshed.kube.informer import Informer
from podshed.kube.objects import Pod, PodKey, recency
from podshed.kube.resources import PODS
from podshed.marks.keys import LABELS
from podshed.service.tasks import together

# A selector can't say "or". Each of these leaves out the ones before it, so that no pod is held twice.
SELECTORS = [",".join([*(f"!{key}" for key in LABELS[:n]), label]) for n, label in enumerate(LABELS)]


def scopes(namespaces: Sequence[str]) -> Sequence[str | None]:
    """Where to list and watch: in each namespace that is served, or once in all."""
    return namespaces or [None]


class PodCache:
    def __init__(self, client: Client, namespaces: Sequence[str], on_change: Callable[[Pod], None]) -> None:
        self._client, self._on_change = client, on_change
        self._informers = {
            namespace: [
                Informer(client, PODS, namespace, into=Pod, on_change=self._changed, labels=selector)
                for selector in SELECTORS
            ]
            for namespace in scopes(namespaces)
        }
        # What this process wrote and its watches haven't shown yet, and pods as they last were in a watch.
        self._written: dict[PodKey, Pod] = {}
        self._departed: dict[PodKey, Pod] = {}

    @property
    def informers(self) -> list[Informer[Pod]]:
        return [informer for informers in self._informers.values() for informer in informers]

    async def run(self) -> None:
        await together(*(informer.run() for informer in self.informers))

    @property
    def failing_watches(self) -> int:
        return sum(informer.error is not None for informer in self.informers)

    def all(self) -> list[Pod]:
        return [pod for informer in self.informers for pod in informer.objects.values()]

    def watched(self, key: PodKey) -> Pod | None:
        """Never a pod that has left its watch, which is reported with old content under a new version."""
        informers = self._informers.get(key.namespace) or self._informers.get(None, [])
        copies = (informer.objects[key.uid] for informer in informers if key.uid in informer.objects)
        return max(copies, key=recency, default=None)

    def _changed(self, pod: Pod) -> None:
        key = PodKey.of(pod)
        if self.watched(key):
            self._departed.pop(key, None)
        else:
            self._departed[key] = pod
        self._on_change(pod)

    def wrote(self, pod: Pod) -> None:
        self._written[PodKey.of(pod)] = pod

    async def current(self, key: PodKey) -> Pod | None:
        """The newest known version, or None for a pod that is gone.

        A pod leaves a watch also by losing a label, and then has marks to tidy: only the server can tell.
        """
        written = self._written.pop(key, None)
        if newest := self.watched(key):
            if written is None or recency(written) <= recency(newest):
                return newest
            self._written[key] = written
            return written
        departed = self._departed.get(key)
        if departed is None or departed.metadata.deletion_timestamp:
            return None
        pod = await self._client.find(PODS, key.namespace, key.name, into=Pod)
        return pod if pod and pod.metadata.uid == key.uid else None

    def departure(self, key: PodKey) -> Pod | None:
        """The pod as it was when it left its watch, unless it is in one now."""
        return self._departed.get(key)

    def forget(self, key: PodKey) -> None:
        self._written.pop(key, None)
        self._departed.pop(key, None)
