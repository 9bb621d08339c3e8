"""Which files are generated, and by what."""

from collections.abc import Callable
from pathlib import Path

from devtools.layout import CHECKOUT
from devtools.manual import commands, metrics, schemas, values

DOCS = CHECKOUT / "docs"
PICTURE = DOCS / "demo.svg"
GENERATED: dict[Path, Callable[[], str]] = {
    DOCS / "reference/commands.md": commands.page,
    DOCS / "reference/values.md": values.page,
    DOCS / "reference/schemas.md": schemas.page,
    DOCS / "reference/metrics.md": metrics.page,
    DOCS / "pipeline.schema.json": schemas.pipeline_json,
}


def write() -> None:
    for path, generate in GENERATED.items():
        path.write_text(generate())
