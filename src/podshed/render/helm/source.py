"""Where a remote chart comes from."""

from __future__ import annotations

import re
from dataclasses import dataclass

from podshed.render.helm.versions import is_exact

SCHEMES = ("https://", "http://", "oci://")
ALIASES = ("@", "alias:")


@dataclass(frozen=True)
class Source:
    repo: str
    """A chart repository. Empty if `chart` is an address itself, as in a registry."""
    chart: str
    version: str

    @property
    def address(self) -> str:
        return self.repo or self.chart

    @property
    def is_fixed(self) -> bool:
        """It names the same archive each time. An archive's own address need not: it may be latest.tgz."""
        if self.repo or not self.chart.startswith("oci://"):
            return bool(self.repo) and is_exact(self.version)
        last = self.chart.rpartition("/")[2]
        return "@sha256:" in last or is_exact(last.partition(":")[2] or self.version)

    def __str__(self) -> str:
        words = [self.chart, self.version, self.repo and f"from {self.repo}"]
        return without_passwords(" ".join(filter(None, words)))


def source_of(repo: str, chart: str, version: str) -> Source:
    repo = repo.rstrip("/")
    return (
        Source("", f"{repo}/{chart}", version) if repo.startswith("oci://") else Source(repo, chart, version)
    )


def without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
