"""Finding the records that were asked for. The right to list PodRecords in one namespace is enough."""

import sys
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple

from podshed.errors import PodshedError
from podshed.history.record import POD_LABEL, POD_RECORDS, RecordSpec, pod_label
from podshed.kube.client import ApiError, Client
from podshed.kube.resources import could_be_name
from podshed.plugin.flags import Choice
from podshed.plugin.history import exports, views
from podshed.plugin.history.timeline import Listed, times_of
from podshed.plugin.output import print_json, warn
from podshed.plugin.selection import namespace_of, place_of
from podshed.plugin.terminal import Screen

_ADVICE = {
    403: "{error}\nAsk for the ClusterRole podshed-history, which is part of view.",
    404: "this cluster keeps no history, as it has no PodRecords. Upgrade podshed, with history.enabled.",
    410: "the listing took so long that the API server has lost its place. Try again, or by namespace.",
}


class Query(NamedTuple):
    choice: Choice
    since: timedelta | None = None
    user: str | None = None

    def accepts(self, spec: RecordSpec, now: datetime) -> bool:
        if spec.is_empty or spec.pod.name not in (self.choice.names or (spec.pod.name,)):
            return False
        is_recent = self.since is None or max(times_of(spec, now), default=now) >= now - self.since
        return is_recent and (self.user is None or _may_involve(spec, self.user))


def _may_involve(spec: RecordSpec, glob: str) -> bool:
    """A record that had no room for all names may have this one."""
    names = [*spec.users, *(each.user for each in spec.sessions), *(each.by for each in spec.events)]
    for extra in (*(each.user_extra for each in spec.sessions), *(each.user_extra for each in spec.events)):
        names += extra.values()
    return spec.more_users or any(name and fnmatchcase(name, glob) for name in names)


async def show_history(client: Client, query: Query, output: str | None) -> None:
    now, choice = datetime.now(UTC), query.choice
    records = sorted(
        await _find(client, query, now), key=lambda each: min(times_of(each.spec, now), default=now)
    )
    if output == "json":
        print_json(exports.document(records))
    elif output in ("yaml", "csv"):
        sys.stdout.buffer.write(exports.as_yaml(records) if output == "yaml" else exports.as_csv(records))
        sys.stdout.flush()
    elif records and choice.names:
        views.show_records(Screen.of_stdout(), records, now)
    elif records:
        views.show_table(
            Screen.of_stdout(), records, now, namespaces=choice.all_namespaces, wide=bool(output)
        )
    if not records:
        warn(f"No such records in {place_of(client, choice)}. See history.enabled and history.keepFor.")


async def _find(client: Client, query: Query, now: datetime) -> list[Listed]:
    names = query.choice.names
    if names and not could_be_name(names[0]):
        raise PodshedError(f"{names[0]!r} can't be the name of a pod")
    labels = f"{POD_LABEL}={pod_label(names[0])}" if names else ""
    pages = client.pages(POD_RECORDS, namespace_of(client, query.choice), into=Listed, labels=labels)
    try:
        return [each async for page in pages for each in page.items or () if query.accepts(each.spec, now)]
    except ApiError as error:
        if error.status in _ADVICE:
            raise PodshedError(_ADVICE[error.status].format(error=error)) from error
        raise
