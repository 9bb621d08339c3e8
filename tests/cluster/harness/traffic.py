"""Keeping something going while a test does its work."""

import threading
from contextlib import contextmanager


@contextmanager
def repeating(action, pause=0):
    """The list fills with the action's results, until the block ends."""
    results, stop = [], threading.Event()

    def repeat():
        while not stop.wait(pause):
            results.append(action())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        stop.set()
        thread.join()
