"""The evicter's search for the end of a pod's sessions."""

from collections.abc import Hashable, Mapping
from datetime import datetime, timedelta

from podshed.kube.objects import Pod
from podshed.marks.pod import Marks
from podshed.policy.rules import Policy
from podshed.sessions.ends import evidence
from podshed.sessions.ends.evidence import Open, open_sessions
from podshed.sessions.ends.kubelet import READ_EVERY, Kubelets, Scrape
from podshed.sessions.ends.witness import end_witnessed


class SessionCloser:
    """A session that is admitted may still be held by another webhook, and so be missing from the kubelet's
    count and a witness's view, for up to `settle`. That is timed from when this process first saw it, so
    clocks need not agree.
    """

    def __init__(self, kubelets: Kubelets, settle: timedelta) -> None:
        self._kubelets, self._settle = kubelets, settle
        self._settled_at: dict[Hashable, dict[Open, datetime]] = {}

    def forget(self, key: Hashable) -> None:
        self._settled_at.pop(key, None)

    def settled_at(self, key: Hashable) -> Mapping[Open, datetime]:
        """When each session that was open at the last `close` has surely reached its node."""
        return self._settled_at.get(key, {})

    def close(
        self, key: Hashable, pod: Pod, marks: Marks, policy: Policy, now: datetime
    ) -> tuple[Marks, datetime | None]:
        """The marks with all known ends, and when to look again."""
        marks = evidence.end_on_request(marks, now)
        marks = evidence.end_debug_containers(marks, pod, now, self._settle)
        marks = evidence.end_at_deadline(marks, policy, now)
        known = self._settled_at.pop(key, {})
        settled_at = {found: known.get(found, now + self._settle) for found in open_sessions(marks)}
        if settled_at:
            self._settled_at[key] = settled_at
        marks = end_witnessed(marks, pod, settled_at, self._settle, now)
        streams = {found: settled_at[found] for found in open_sessions(marks) if found.kind != "debug"}
        error = marks.state.kubelet_error if streams else ""
        next_read = now + READ_EVERY
        if any(at <= now for at in streams.values()) and (scrape := self._latest_scrape(key, pod, now)):
            settled = {found for found, at in streams.items() if at <= scrape.at}
            marks, error = evidence.end_idle_streams(marks, scrape.idle, scrape.at, settled), scrape.error
            next_read = max(next_read, scrape.stale_at)
        looks = [evidence.deadline(found, policy) for found in open_sessions(marks)]
        for found in open_sessions(marks):
            if settled_at[found] > now:
                looks.append(settled_at[found])
            elif found.kind != "debug":
                looks.append(next_read)
        return marks.with_state(kubelet_error=error), min(looks, default=None)

    def _latest_scrape(self, key: Hashable, pod: Pod, now: datetime) -> Scrape | None:
        if not pod.spec.node_name or pod.finished:  # no process runs, so no stream can be open
            return Scrape(now, frozenset({"exec", "attach"}))
        return self._kubelets.latest(pod.spec.node_name, key, now)
