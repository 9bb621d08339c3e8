"""Where a remote chart comes from."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from podshed.errors import PodshedError
from podshed.inputs.files import read_text
from podshed.render.helm.versions import is_exact
from podshed.render.policy import ChartLogin

SCHEMES = ("https://", "http://", "oci://")
ALIASES = ("@", "alias:")
_MAX_PASSWORD_BYTES = 64 * 2**10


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


def password_of(login: ChartLogin) -> str:
    name = f"the password of the login for {login.url} ({login.password_file})"
    if password := read_text(Path(login.password_file), _MAX_PASSWORD_BYTES, name).strip("\r\n"):
        return password
    raise PodshedError(f"{name} is empty.")
