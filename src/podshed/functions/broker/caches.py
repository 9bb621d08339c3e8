"""Which folder of a cache's volume a call gets."""

from __future__ import annotations

import hashlib
from typing import NamedTuple
from urllib.parse import quote

from podshed.functions.broker.config_file import Cache
from podshed.functions.broker.rules import Case


class CacheFolder(NamedTuple):
    claim: str
    path: str
    """Within the claim. No such path lies inside another."""


def cache_folder(cache: Cache, case: Case) -> CacheFolder:
    """Calls with secrets have a folder apart. Any other call can be made to run its author's code, which
    could read what a token has fetched, or plant a Git hook for the next call that has the token."""
    if cache.shared:
        owner = "shared"
    else:
        owner = f"project-{quote(case.project, safe='')}" if case.project else "no-project"
    if secrets := sorted((secret.name, secret.file) for secret in case.secrets.values()):
        owner += f"+secrets-{hashlib.sha256(ascii(secrets).encode()).hexdigest()[:16]}"
    return CacheFolder(cache.claim, f"{cache.name}/{owner}")
