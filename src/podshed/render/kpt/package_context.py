"""`builtins/gen-pkg-context`, the one function that is part of kpt and has no image."""

from __future__ import annotations

import posixpath

from podshed.render.kpt.kptfile import KPTFILE
from podshed.render.resources import LOCAL_CONFIG, Resource
from podshed.yamltext.nodes import Map, text_at

IMAGE = "builtins/gen-pkg-context"
_NAME = "kptfile.kpt.dev"


def generate(resources: list[Resource]) -> list[Resource]:
    """Each Kptfile gets a new ConfigMap that holds its package's name."""
    kept = [each for each in resources if not _is_context(each.body)]
    return kept + [_context_of(each) for each in kept if text_at(each.body, "kind") == KPTFILE]


def _is_context(body: Map) -> bool:
    return (text_at(body, "kind"), text_at(body, "metadata", "name")) == ("ConfigMap", _NAME)


def _context_of(kptfile: Resource) -> Resource:
    body: Map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": _NAME, "annotations": {LOCAL_CONFIG: "true"}},
        "data": {"name": text_at(kptfile.body, "metadata", "name")},
    }
    return Resource(body, posixpath.join(posixpath.dirname(kptfile.path), "package-context.yaml"))
