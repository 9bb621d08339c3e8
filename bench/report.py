"""What a benchmark yields, and the table that it ends up in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

HEADING = "| Measure | Result | Target | Met |\n|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str = ""
    met: bool | None = None  # None: there is no target

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.measure} | {self.result} | {self.target} | {verdict} |"


def percentile(samples: Sequence[float], rank: int) -> float:
    """By nearest rank, so the answer is always a value that was measured."""
    return sorted(samples)[math.ceil(len(samples) * rank / 100) - 1]
