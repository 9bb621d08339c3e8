"""Runs containerized KRM functions in single-use pods."""
