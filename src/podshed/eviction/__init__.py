"""Replacing marked pods without an outage."""
