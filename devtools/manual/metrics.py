"""The metrics as the source declares them, and the shipped alerts."""

import ast
import re
from collections.abc import Iterator

import yaml

from devtools.layout import CHART_SOURCE, CHECKOUT
from devtools.manual import markdown

_KINDS = ("Counter", "Gauge", "Histogram", "GaugeMetricFamily")


def page() -> str:
    rules = yaml.safe_load((CHART_SOURCE / "alerts.yaml").read_text())["groups"][0]["rules"]
    alerts = [(markdown.code(rule["alert"]), rule.get("for", ""), _words(rule)) for rule in rules]
    return markdown.page(
        "Metrics and alerts",
        "the source and [alerts.yaml](../../charts/podshed/alerts.yaml), which is a plain rule file",
        "## Metrics",
        "Each process serves `/metrics`, `/healthz` and `/readyz` on port 8080, and only the leader counts "
        "pods. The chart also has [a dashboard](../../charts/podshed/dashboard.json).",
        markdown.table(("Metric", "Meaning"), sorted(_declared())),
        "## Alerts",
        markdown.table(("Alert", "After", "Meaning, and what to do"), alerts),
    )


def _declared() -> Iterator[tuple[str, str]]:
    """Read and not imported, because some exist only in a running leader."""
    for file in (CHECKOUT / "src").rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_text())):
            match call:
                case ast.Call(ast.Name(kind), [ast.Constant(str(name)), words, *rest], options) if (
                    kind in _KINDS
                ):
                    lists = [
                        each for each in (*rest, *(o.value for o in options)) if isinstance(each, ast.List)
                    ]
                    labels = "{" + ",".join(ast.literal_eval(lists[0])) + "}" if lists else ""
                    name = name.removesuffix("_total") + "_total" if kind == "Counter" else name
                    yield markdown.code(name + labels), markdown.prose(ast.literal_eval(words))


def _words(rule: dict[str, dict[str, str]]) -> str:
    text = "{summary} {description}".format_map(rule["annotations"]).replace("{{ $value }}", "N")
    return markdown.prose(re.sub(r"{{ \$labels\.(\w+) }}", lambda found: found[1].upper(), text))
