"""`podshed render`, whole process: large input against Kustomize, and five cold functions against one."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.report import Row
from devtools import registry

_HEADER = {"apiVersion": "podshed.dev/v1alpha1", "kind": "Pipeline"}
_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: small\n"
_CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things{number}.example.dev
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
"""


def measure(scale: float) -> Iterator[Row]:
    rounds = 3 if scale >= 1 else 1
    image = registry.push("bench/render-cat", registry.busybox_files(), {"Entrypoint": ["/bin/cat"]})
    step = {"function": {"image": image}}
    annotation = {"config.kubernetes.io/function": f"container: {{image: '{image}'}}"}
    function = {"apiVersion": "v1", "kind": "Cat", "metadata": {"name": "cat", "annotations": annotation}}
    crds = _crds(int(5e6 * scale))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "crds.yaml").write_text(crds)
        (folder / "small.yaml").write_text(_MAP)
        (folder / "cat.yaml").write_text(json.dumps(function))
        (folder / "kustomization.yaml").write_text("resources: [crds.yaml]\ntransformers: [cat.yaml]\n")

        def render(file: str, functions: int, expected: str) -> float:
            steps = [{"resources": [file]}, *[step] * functions]
            (folder / "podshed.yaml").write_text(json.dumps({**_HEADER, "steps": steps}))
            seconds, output = _timed("podshed", "render", scratch)
            assert output == expected, "the render changed its input"
            return seconds

        def kustomize() -> float:
            return _timed(
                "podshed", "fn", "run", "--", "kustomize", "build", "--enable-alpha-plugins", scratch
            )[0]

        samples = [
            (
                render("crds.yaml", 1, crds),
                kustomize(),
                render("small.yaml", 1, _MAP),
                render("small.yaml", 5, _MAP),
            )
            for _ in range(rounds)
        ]
    ours, theirs, one, five = map(statistics.median, zip(*samples, strict=True))
    yield Row(
        f"Render {len(crds) / 1e6:.1f} MB of CRDs through one function",
        f"{ours:.1f} s; Kustomize {theirs:.1f} s",
        "no longer than Kustomize",
        ours <= theirs,
    )
    yield Row(
        "Render through five cold functions",
        f"{five:.1f} s; one takes {one:.1f} s",
        "at most 2 x one",
        five <= 2 * one,
    )


def _timed(*command: str) -> tuple[float, str]:
    started = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - started, output


def _crds(size: int) -> str:
    properties = "".join(_properties(4, " " * 10))
    return "---\n".join(
        _CRD.format(number=number) + properties for number in range(size // len(properties) + 1)
    )


def _properties(depth: int, indent: str) -> Iterator[str]:
    for number in range(6):
        lines = [
            f"field{number}:",
            "  description: |-",
            f"    Specifies what field {number} does, and why one would set it.",
            "    It is optional, and the manual says more about it.",
        ]
        nested = depth > 0 and number < 3
        lines += ["  type: object", "  properties:"] if nested else ["  type: string", "  enum:", "  - '='"]
        yield from (f"{indent}{line}\n" for line in lines)
        if nested:
            yield from _properties(depth - 1, indent + "    ")
