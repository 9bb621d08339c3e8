"""The README's picture, cut from what ./dev demo prints."""

import io
import re
import sys

from rich.console import Console
from rich.text import Text

from devtools.layout import CHECKOUT
from devtools.shell import DevError, run

# Each finds one passage, after the one before.
_PASSAGES = (
    r"\$ kubectl exec -it web-.*\npodshed: .*\n/ # echo .*\n",
    r"\$ curl .*\nPatched by hand\n",
    r"\$ kubectl podshed hold .*\n",
    r"/ # exit\n",
    r"# podshed has Kubernetes replace .*\n",
    r"\$ kubectl podshed release .*\n",
    r"\$ kubectl get pods .*\n.*\n.*\n\$ curl .*\nAs it is in Git\n",
    r"\$ kubectl podshed history (?s:.*)",
)
_STYLES = {r"(?m)^(\$|/ #) .*": "bold", r"(?m)^# .*": "cyan", r"(?m)^podshed: .*": "yellow"}
# Rich's own frame loads a font from the web.
_FRAME = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: monospace; font-size: {char_height}px; line-height: {line_height}px }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})"><g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


def of_a_new_run() -> str:
    return draw(run(sys.executable, "-c", "from devtools import demo; demo.play('sessions')", cwd=CHECKOUT))


def draw(output: str) -> str:
    text = Text(excerpt(output))
    for pattern, style in _STYLES.items():
        text.highlight_regex(pattern, style)
    console = Console(record=True, width=120, file=io.StringIO())
    console.print(text)
    return console.export_svg(title="Passages from ./dev demo", code_format=_FRAME, unique_id="demo")


def excerpt(output: str) -> str:
    passages = []
    for pattern in _PASSAGES:
        if not (found := re.search(pattern, output)):
            raise DevError(f"the demo no longer prints {pattern!r}, which the README's picture shows")
        passages.append(found[0])
        output = output[found.end() :]
    return re.sub(r"\n+", "\n", "".join(passages)).strip()
