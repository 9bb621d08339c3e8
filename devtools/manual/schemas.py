"""The fields of podshed.yaml and of the two custom resources."""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from devtools.layout import CHART_SOURCE
from devtools.manual import markdown
from devtools.shell import run

Schema = dict[str, Any]
_HEADING = ("Field", "Meaning")


def pipeline_json() -> str:
    return run("podshed", "render", "--schema")


def page() -> str:
    pipeline = json.loads(pipeline_json())
    settings = "--set=image.repository=podshed,actions.enabled=true"
    objects = yaml.safe_load_all(run("helm", "template", "podshed", CHART_SOURCE, settings))
    resources = {
        each["spec"]["names"]["kind"]: each["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        for each in objects
        if each and each["kind"] == "CustomResourceDefinition"
    }
    sections = []
    for kind, schema in {"Pipeline": pipeline["$defs"]["Pipeline"], **resources}.items():
        rows = _rows(schema, "", pipeline["$defs"])
        sections += [f"## {kind}", markdown.prose(schema["description"]), markdown.table(_HEADING, rows)]
    return markdown.page("Schemas", "the pipeline's JSON Schema and the chart's CRDs", *sections)


def _rows(schema: Schema, prefix: str, definitions: Schema) -> Iterator[tuple[str, str]]:
    for key, field, inner in _fields(schema, definitions):
        name = prefix + key + ("[]" if "items" in field else "")
        # A field whose name says it all is only listed, in its parent's row.
        plain = [
            child
            for child, each, nested in _fields(inner, definitions)
            if not _meaning(each) and "properties" not in nested
        ]
        listed = f"It has {_listed(plain, 'and')}." if plain else ""
        if meaning := f"{_meaning(field)} {listed}".strip():
            yield markdown.code(name), meaning
        yield from _rows(inner, f"{name}.", definitions)


def _fields(schema: Schema, definitions: Schema) -> Iterator[tuple[str, Schema, Schema]]:
    """Each key, its schema, and that of what it holds: of a list, its items."""
    for key, given in schema.get("properties", {}).items():
        field = _resolved(given, definitions)
        inner = _resolved(field.get("items", field), definitions)
        yield key, {"description": inner.get("description", ""), **field}, inner


def _resolved(field: Schema, definitions: Schema) -> Schema:
    return {**definitions[field["$ref"].rpartition("/")[2]], **field} if "$ref" in field else field


def _meaning(field: Schema) -> str:
    words = [markdown.prose(field["description"])]
    if "enum" in field:
        words.append(f"It is {_listed(field['enum'], 'or')}.")
    if field.get("default"):
        words.append(f"Default: {markdown.code(field['default'])}.")
    return " ".join(filter(None, words))


def _listed(values: list[str], conjunction: str) -> str:
    *others, last = map(markdown.code, values)
    return f"{', '.join(others)} {conjunction} {last}" if others else last
