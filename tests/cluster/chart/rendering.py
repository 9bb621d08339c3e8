"""`helm template` of the chart, with its default values."""

import json

import yaml

from devtools.layout import CHART_SOURCE
from tests.cluster.harness import run

CHART = CHART_SOURCE


def template(values=None, *flags, chart=CHART, **options):
    words = ["podshed", chart, "--namespace=podshed", "--set=image.repository=registry.example/podshed"]
    return run("helm", "template", *words, "--values=-", *flags, stdin=json.dumps(values or {}), **options)


def render(values=None):
    """The objects, by kind and name. One name can stand in several namespaces, so use `objects` for Roles."""
    return {(found["kind"], found["metadata"]["name"]): found for found in objects(values)}


def objects(values=None):
    return [found for found in yaml.load_all(template(values).stdout, yaml.CSafeLoader) if found]
