"""`status`. The right to list pods in one namespace is enough."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import TypedDict

from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.objects import Pod
from podshed.kube.resources import PODS, named
from podshed.kube.watch import Interrupted, Listed, watch
from podshed.marks.deferred import Deferred
from podshed.marks.keys import LABELS
from podshed.plugin.flags import Choice
from podshed.plugin.home import find_home, visible_deferred_sessions, visible_pause
from podshed.plugin.output import print_json, warn
from podshed.plugin.reports import PauseReport, published, report_pause
from podshed.plugin.selection import namespace_of, no_such_pod, place_of
from podshed.plugin.terminal import Screen
from podshed.plugin.tracker import Tracker
from podshed.plugin.views import PodTable, show_pause, show_pod
from podshed.service.tasks import first_of

_REDRAW_SECONDS = 0.1
_PAUSE_POLL_SECONDS = 10


class Query(TypedDict, total=False):
    labels: str
    fields: str


def selectors(choice: Choice) -> list[Query]:
    """The label and field selectors whose pods, together, are the ones to show."""
    if choice.names:
        return [{"fields": named(choice.names[0])}]
    return [{"labels": ",".join(filter(None, (label, choice.selector)))} for label in LABELS]


async def show_status(client: Client, choice: Choice, home: str, *, as_json: bool) -> None:
    tracker, (pause, deferred) = await asyncio.gather(_list(client, choice), _from_home(client, home))
    _warn_of_deferred(deferred, namespace_of(client, choice), choice.names)
    now = datetime.now(UTC)
    reports = tracker.changes(now)
    if as_json:
        print_json({"pause": pause, "pods": published(reports)})
        return
    screen = Screen.of_stdout()
    show_pause(screen, pause, now)
    if choice.names:
        show_pod(screen, reports[0], now)
    elif reports:
        PodTable(screen, namespaces=choice.all_namespaces).add(reports, now)
    else:
        warn(f"No marked pods in {place_of(client, choice)}.")


async def _list(client: Client, choice: Choice) -> Tracker:
    queries = selectors(choice)
    tracker = Tracker(len(queries), all_pods=bool(choice.names))
    for source, query in enumerate(queries):
        pods = await client.list(PODS, namespace_of(client, choice), into=Pod, **query)
        if choice.names and not pods:
            raise no_such_pod(client, choice.names[0])
        tracker.note(source, Listed(pods))
    return tracker


async def _from_home(client: Client, fallback: str) -> tuple[PauseReport | None, list[Deferred]]:
    home = await find_home(client, fallback)
    pause, deferred = await asyncio.gather(
        visible_pause(client, home), visible_deferred_sessions(client, home)
    )
    return report_pause(pause), deferred


def _warn_of_deferred(deferred: Sequence[Deferred], namespace: str | None, names: Sequence[str]) -> None:
    """The pods themselves don't show these sessions."""
    latest = {(each.namespace, each.pod, each.session.who): each.cause for each in deferred}
    for (where, pod, who), cause in latest.items():
        if namespace in (None, where) and (not names or pod in names):
            warn(f"podshed: {who} has entered pod {where}/{pod}, which can't be marked yet: {cause}")


async def watch_status(client: Client, choice: Choice, home: str, *, as_json: bool) -> None:
    queries = selectors(choice)
    tracker = Tracker(len(queries), all_pods=bool(choice.names))
    home = await find_home(client, home)
    await first_of(
        _print_changes(client, choice, home, tracker, as_json),
        *(_follow(client, choice, tracker, source, query) for source, query in enumerate(queries)),
    )


async def _follow(client: Client, choice: Choice, tracker: Tracker, source: int, query: Query) -> None:
    has_warned = False
    async with aclosing(watch(client, PODS, namespace_of(client, choice), into=Pod, **query)) as events:
        async for event in events:
            if not isinstance(event, Interrupted):
                if choice.names and event == Listed([]) and not tracker.is_complete:
                    raise no_such_pod(client, choice.names[0])
                tracker.note(source, event)
                has_warned = False
            elif isinstance(event.error, ApiError) and event.error.status in (400, 401, 403):
                raise event.error
            elif source == 0 and not has_warned:
                warn(f"podshed: {event.error}. Trying again.")
                has_warned = True


async def _print_changes(client: Client, choice: Choice, home: str, tracker: Tracker, as_json: bool) -> None:
    while not tracker.is_complete:
        await asyncio.sleep(_REDRAW_SECONDS)
    screen = Screen.of_stdout()
    table = PodTable(screen, namespaces=choice.all_namespaces, times=True)
    clock = asyncio.get_running_loop().time
    pause, next_poll, is_first = None, clock(), True
    while True:
        earlier = pause
        if clock() >= next_poll:
            with suppress(KubeError):  # the watches report an outage
                pause = report_pause(await visible_pause(client, home))
            next_poll = clock() + _PAUSE_POLL_SECONDS
        now = datetime.now(UTC)
        reports = tracker.changes(now)
        if as_json:
            if is_first or reports or pause != earlier:
                print_json({"pause": pause, "pods": published(reports)}, one_line=True)
        else:
            if pause != earlier:
                show_pause(screen, pause, now)
            if earlier and not pause:
                screen.line("The pause is over.", "bold")
            if is_first and not reports:
                warn(f"No marked pods in {place_of(client, choice)} yet.")
            table.add(reports, now)
        is_first = False
        await asyncio.sleep(_REDRAW_SECONDS)
