"""Shims that users have written to disk import this, so it must never move."""

from podshed.functions.docker.main import main

__all__ = ["main"]
