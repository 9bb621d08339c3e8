"""The back-off that ReplicaSets lack, for a keystone that fails in every new pod.

A workload's streak begins with a keystone's eviction. A pod that is created during the streak must live as
long as the streak had lasted by then. So lifetimes double, for each replica, without counting any.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TypeAlias

import msgspec

from podshed.errors import PodshedError
from podshed.kube.objects import Pod
from podshed.marks.records import KeystoneExit, Record, Time

STATE_KEY = "keystoneBrake"

SHORTEST_LIFE = timedelta(seconds=10)
# Above a Deployment's default progress deadline, which every new pod sets back.
LONGEST_LIFE = timedelta(minutes=15)
HEALTHY_STRETCH = timedelta(minutes=2)
MOST_STREAKS = 1000

# A replacement's creation time comes from the API server's clock, rounded down.
_CLOCK_SLACK = timedelta(seconds=2)
_REVISION_LABEL = "controller-revision-hash"


class Streak(Record, frozen=True):
    since: Time
    last: Time

    def life_of_pod_created(self, created: datetime) -> timedelta:
        return min(max(created - self.since, SHORTEST_LIFE), LONGEST_LIFE)

    @property
    def lapses(self) -> datetime:
        """By then the last replacement has either been evicted too, or shown itself healthy."""
        return self.last + self.life_of_pod_created(self.last) + HEALTHY_STRETCH


Streaks: TypeAlias = Mapping[str, Streak]


def held_back_until(streaks: Streaks, pod: Pod, found: KeystoneExit, now: datetime) -> datetime | None:
    """None if the pod may go now."""
    streak = streaks.get(_workload(pod) or "")
    created = pod.metadata.creation_timestamp
    if streak is None or created is None or created < streak.since or _had_healthy_stretch(pod, found):
        return None
    until = min(created + streak.life_of_pod_created(created), streak.lapses)
    return until if now < until else None


def after_eviction(streaks: Streaks, pod: Pod, found: KeystoneExit, now: datetime) -> Streaks:
    workload = _workload(pod)
    if workload is None:
        return streaks
    now = now.replace(microsecond=0)
    live = {key: streak for key, streak in streaks.items() if now < streak.lapses}
    if workload not in live:
        # The evicted pod's own generation is never held back, however young it is.
        created = pod.metadata.creation_timestamp or now
        live[workload] = Streak(min(max(now - _CLOCK_SLACK, created + timedelta(seconds=1)), now), now)
    elif not _had_healthy_stretch(pod, found):
        live[workload] = Streak(live[workload].since, now)
    if len(live) > MOST_STREAKS:
        # The oldest streaks hold back the most, so the youngest other one is given up.
        del live[max(live.keys() - {workload}, key=lambda key: (live[key].since, key))]
    return live


def encode_streaks(streaks: Streaks) -> str:
    return msgspec.json.encode(streaks).decode()


def decode_streaks(text: str) -> Streaks:
    """The ConfigMap's own limit, 1 MiB, bounds the text."""
    try:
        streaks = msgspec.json.decode(text or "{}", type=dict[str, Streak])
        kept = sorted(streaks.items(), key=lambda item: item[1].lapses, reverse=True)[:MOST_STREAKS]
    except (msgspec.DecodeError, RecursionError, OverflowError) as error:
        raise PodshedError(f"can't read {STATE_KEY}: {error}") from error
    return dict(kept)


def _workload(pod: Pod) -> str | None:
    """Each revision has a streak of its own, so that a fix or a rollback starts afresh."""
    owner = pod.metadata.controller
    if owner is None:
        return None
    # The end of a StatefulSet's revision is its hash.
    return f"{owner.uid[:36]}/{pod.metadata.labels.get(_REVISION_LABEL, '')[-10:]}"


def _had_healthy_stretch(pod: Pod, found: KeystoneExit) -> bool:
    started = pod.status.start_time
    return started is not None and found.finished - started >= HEALTHY_STRETCH
