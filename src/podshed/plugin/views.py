"""How `status` looks."""

from collections.abc import Sequence
from datetime import datetime

from podshed.plugin import wording
from podshed.plugin.reports import PauseReport, PodReport, State
from podshed.plugin.terminal import Cell, Screen

_STYLES: dict[State, str] = {
    "clean": "green",
    "active": "bold yellow",
    "completed": "cyan",
    "tainted": "red",
    "marked": "magenta",
    "held": "blue",
    "replacing": "green",
    "terminating": "dim",
    "misconfigured": "bold red",
    "gone": "dim",
}
_STATE_WIDTH = len("terminating")


def show_pause(screen: Screen, pause: PauseReport | None, now: datetime) -> None:
    if pause:
        screen.line(f"All evictions are paused {wording.brake(pause, now)}", "bold yellow")
        screen.line()


class PodTable:
    """Later calls of `add` go on under the same heading."""

    def __init__(self, screen: Screen, *, namespaces: bool, times: bool = False) -> None:
        self._screen = screen
        hidden = {"NAMESPACE": not namespaces, "TIME": not times}
        titles = ("TIME", "NAMESPACE", "POD", "STATE", "WHO", "WHY", "NEXT")
        self._titles = [title for title in titles if not hidden.get(title)]
        self._is_live = times
        self._widths: list[int] = []

    def add(self, reports: Sequence[PodReport], now: datetime) -> None:
        if not reports:
            return
        cells = [_cells(report, now) for report in reports]
        if not self._widths:
            cells.insert(0, {title: Cell(title, "bold") for title in self._titles})
            without_why = [title for title in self._titles if title != "WHY"]
            if not self._screen.fits(_rows(cells, self._titles)) and self._screen.fits(
                _rows(cells, without_why)
            ):
                self._titles = without_why
            if self._is_live:
                self._widths = [_STATE_WIDTH if title == "STATE" else 0 for title in self._titles[:-1]]
        self._widths = self._screen.rows(_rows(cells, self._titles), self._widths)


def _rows(cells: list[dict[str, Cell]], titles: list[str]) -> list[list[Cell]]:
    return [[row[title] for title in titles] for row in cells]


def _cells(report: PodReport, now: datetime) -> dict[str, Cell]:
    return {
        "TIME": Cell(f"{now.astimezone():%H:%M:%S}", "dim"),
        "NAMESPACE": Cell(report.namespace),
        "POD": Cell(report.name),
        "STATE": Cell(report.state, _STYLES[report.state]),
        "WHO": Cell(wording.who(report) or "-", limit=32),
        "WHY": Cell(wording.why(report) or "-", limit=24),
        "NEXT": _next(report, now),
    }


def _next(report: PodReport, now: datetime) -> Cell:
    return Cell(wording.what_next(report, now), "yellow" if report.blocked or report.problem else "")


def show_pod(screen: Screen, report: PodReport, now: datetime) -> None:
    facts = {
        "Pod": Cell(f"{report.namespace}/{report.name}", "bold"),
        "Owner": Cell(report.owner or "none"),
        "Node": Cell(report.node or ""),
        "State": Cell(report.state, _STYLES[report.state]),
        "Taint": Cell("" if report.taint is None else f"{report.taint}: {wording.why(report)}"),
        "Hold": Cell(wording.brake(report.hold, now) if report.hold else ""),
        "Due": Cell(report.evict_at or ""),
        "Next": _next(report, now),
    }
    screen.rows([[Cell(f"{name}:", "dim"), cell] for name, cell in facts.items() if cell.text])
    if report.sessions:
        screen.line()
        _show_sessions(screen, report, now)
    if older := report.older_sessions:
        users = ", ".join(older.users) + (" and others" if older.more_users else "")
        still_open = f" {older.open} may still be open." if older.open else ""
        screen.line()
        first = wording.ago(older.first_started, now)
        screen.line(f"And {older.count} earlier, the first {first}, by {users}.{still_open}")


def _show_sessions(screen: Screen, report: PodReport, now: datetime) -> None:
    titles = ("STARTED", "ENDED", "HOW", "CONTAINER", "ACTION", "WHO")
    rows = [
        [
            Cell(wording.ago(session.started, now)),
            Cell(wording.session_end(session), "" if session.ended else _STYLES["active"]),
            Cell(f"{session.kind} {session.program or ''}".strip(), limit=24),
            Cell(session.container or "-", limit=24),
            Cell(session.action + (f" ({session.rule})" if session.rule else "")),
            Cell(wording.session_user(session)),
        ]
        for session in report.sessions
    ]
    screen.rows([[Cell(title, "bold") for title in titles], *rows])
