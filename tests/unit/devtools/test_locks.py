import queue
import threading

import pytest

from devtools import locks


@pytest.fixture
def notes(tmp_path, monkeypatch):
    """What the locks say while they wait, and who got in."""
    notes = queue.Queue()
    monkeypatch.setattr(locks, "CACHE", tmp_path)
    monkeypatch.setattr(locks, "say", lambda _: notes.put("waiting"))
    return notes


def arrive(notes, who, *, exclusive):
    def enter():
        with locks.ReadWriteLock("release").hold(exclusive=exclusive):
            notes.put(who)

    threading.Thread(target=enter, daemon=True).start()
    return notes.get(timeout=60)


def test_users_share_the_lock_until_a_changer_waits_who_then_goes_first(notes):
    with locks.ReadWriteLock("release").hold(exclusive=False):
        assert arrive(notes, "early user", exclusive=False) == "early user"
        assert arrive(notes, "changer", exclusive=True) == "waiting"
        assert arrive(notes, "late user", exclusive=False) == "waiting"
    entered = (note for note in iter(lambda: notes.get(timeout=60), None) if note != "waiting")
    assert [next(entered), next(entered)] == ["changer", "late user"]


def test_a_user_can_become_the_changer_and_go_back(notes):
    lock = locks.ReadWriteLock("release")
    with lock.hold(exclusive=False):
        with lock.hold(exclusive=True), lock.hold(exclusive=False):
            assert arrive(notes, "user", exclusive=False) == "waiting"
        assert notes.get(timeout=60) == "user"
