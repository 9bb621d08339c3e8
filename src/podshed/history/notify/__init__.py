"""Telling receivers what has happened, at least once."""
