"""Containers that decide their pod's fate: a keystone ends it by exiting, and a worker by finishing."""
