"""The chart's values, with the defaults and comments of values.yaml."""

import re
from collections.abc import Iterator
from itertools import takewhile

import yaml

from devtools.layout import CHART_SOURCE
from devtools.manual import markdown


def page() -> str:
    text = (CHART_SOURCE / "values.yaml").read_text()
    root = yaml.compose(text)
    assert root
    rows = _rows(root, text, "")
    return markdown.page(
        "Chart values",
        "[values.yaml](../../charts/podshed/values.yaml). The chart refuses an unknown key or a bad value",
        markdown.table(("Value", "Default", "Meaning"), rows),
    )


def _rows(mapping: yaml.Node, text: str, prefix: str) -> Iterator[tuple[str, str, str]]:
    lines = text.splitlines()
    for key, value in mapping.value:
        above = takewhile(lambda line: line.lstrip().startswith("#"), reversed(lines[: key.start_mark.line]))
        comment = markdown.prose(" ".join(line.strip("# ") for line in reversed(list(above))))
        meaning = re.sub(r"docs/reference/([\w-]+)\.md", r"[\1](\1.md)", comment)
        name = prefix + key.value
        if isinstance(value, yaml.MappingNode) and not value.flow_style and key.value != "resources":
            yield from [(markdown.code(name), "", meaning)] if meaning else []
            yield from _rows(value, text, f"{name}.")
        else:
            yield markdown.code(name), markdown.code(yaml.safe_load(yaml.serialize(value))), meaning
