"""Which terminals a session may belong to. No id joins them, so all that fit are named."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from fnmatch import fnmatchcase

import msgspec

from podshed.marks.pod import Marks
from podshed.marks.records import Session
from podshed.sessions.argocd.lines import Terminal

# Long enough to try four shells, each over WebSocket and then SPDY.
WINDOW = timedelta(seconds=20)
# The line is written first, but it is dated by another node's clock.
SKEW = timedelta(seconds=2)


def is_argocd(user: str, accounts: Iterable[str]) -> bool:
    return any(fnmatchcase(user, account) for account in accounts)


def attribute(marks: Marks, terminals: Collection[Terminal], accounts: Collection[str]) -> Marks:
    """Names are only ever added, so replicas that have read different lines agree in the end."""
    for session_id, session in marks.sessions.items():
        fitting = [terminal for terminal in terminals if _fits(terminal, session)]
        if fitting and is_argocd(session.user, accounts):
            people = {*session.on_behalf_of, *(terminal.person for terminal in fitting)}
            applications = {*session.application.split(","), *(terminal.application for terminal in fitting)}
            named = msgspec.structs.replace(
                session, on_behalf_of=tuple(sorted(people)), application=",".join(sorted(applications - {""}))
            )
            marks = marks.with_session(session_id, named)
    return marks


def _fits(terminal: Terminal, session: Session) -> bool:
    # The container is unknown for a session that was read from GKE's audit log.
    same_container = session.container in (terminal.container, "")
    return session.kind == "exec" and same_container and -SKEW <= session.started - terminal.at <= WINDOW
