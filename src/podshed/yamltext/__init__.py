"""Reads and writes YAML without changing what any value says."""
