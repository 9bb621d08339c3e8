"""Keeping the marks small: annotations may hold 256 KiB, and every watcher of the pod pays for them."""

from dataclasses import replace

import msgspec

from podshed.marks.pod import Marks
from podshed.marks.records import Session, Summary, Unended

MAX_SESSIONS = 64
_MAX_SESSION_BYTES = 32 * 1024
_MAX_USER_BYTES = 8 * 1024
_MAX_UNENDED = 8


def fold(marks: Marks) -> Marks:
    """Move the oldest sessions into the summary until the rest fit. Ended ones go first."""
    sizes = {key: len(msgspec.json.encode(session)) for key, session in marks.sessions.items()}
    total = sum(sizes.values())
    kept, summary = dict(marks.sessions), marks.state.summary
    for key in sorted(kept, key=lambda key: (kept[key].open, kept[key].started, key)):
        if len(kept) <= MAX_SESSIONS and total <= _MAX_SESSION_BYTES:
            break
        summary = _add(summary, kept.pop(key))
        total -= sizes[key]
    return replace(marks, sessions=kept).with_state(summary=summary)


def _add(summary: Summary | None, session: Session) -> Summary:
    summary = summary or Summary(0, session.started)
    users, more_users = summary.users, summary.more_users
    for user in (session.user, session.who, *session.on_behalf_of):
        if user not in users:
            fits = len(msgspec.json.encode((*users, user))) <= _MAX_USER_BYTES
            users, more_users = ((*users, user), more_users) if fits else (users, True)
    if session.ended:
        summary = summary.after_end(session.ended, evicting=session.action == "evict")
    rule = [session.rule] if session.action == "evict" else []
    return msgspec.structs.replace(
        summary,
        count=summary.count + 1,
        first_started=min(summary.first_started, session.started),
        users=users,
        more_users=more_users,
        evicting_rules=tuple(sorted({*summary.evicting_rules, *([] if session.dry_run else rule)})),
        rehearsed_rules=tuple(sorted({*summary.rehearsed_rules, *(rule if session.dry_run else [])})),
        unended=_add_unended(summary.unended, session) if session.open else summary.unended,
    )


def _add_unended(groups: tuple[Unended, ...], session: Session) -> tuple[Unended, ...]:
    """A group is one person's while there is room, so that `done` can still end it."""
    by_key = {(group.kind, group.rule, group.user): group for group in groups}
    key = (session.kind, session.rule, session.user)
    if key not in by_key and len(by_key) >= _MAX_UNENDED:
        key = (session.kind, session.rule, "")
    container = session.container if session.kind == "exec" else ""
    group = by_key.get(key) or Unended(session.kind, session.rule, session.started, 0, key[2], container)
    by_key[key] = msgspec.structs.replace(
        group,
        last_started=max(group.last_started, session.started),
        count=group.count + 1,
        container=container if container == group.container else "",
    )
    return tuple(by_key.values())
