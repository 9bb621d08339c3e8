"""Runs containerized KRM functions in single-use pods.

`standin`, `flags`, `calls`, `client`, `wire` and `mounts` run once for every call, in a bare interpreter:
they import only the standard library. The other modules are the broker.
"""
