"""An operator's login for a chart repository or registry, and the addresses that it is for."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import unquote, urlsplit

from podshed.errors import PodshedError
from podshed.inputs.files import read_text
from podshed.yamltext.decoder import Settings

_MAX_PASSWORD_BYTES = 64 * 2**10
_PORTS = {"http": 80, "https": 443, "oci": 443}


def origin_of(url: str) -> tuple[str, str, int] | None:
    """Scheme, host and port. None if `url` is no plain address of a chart repository or registry."""
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        return None
    is_plain = parts.scheme in _PORTS and "@" not in parts.netloc and "\\" not in url and url.isprintable()
    return (parts.scheme, parts.hostname, port) if parts.hostname and is_plain else None


class ChartLogin(Settings, frozen=True):
    """For a chart repository or registry, or for all those below one address."""

    url: str
    username: str
    password_file: str
    name: str = ""
    """What `@name` and `name/chart` call it."""
    token_url: str = ""
    """For a registry that signs people in at another host."""

    def __post_init__(self) -> None:
        if not origin_of(self.url) or "?" in self.url or "#" in self.url:
            raise PodshedError(
                "a login's `url` must start with https://, http:// or oci://, and hold no password, ? or #."
            )
        if self.token_url and not (origin_of(self.token_url) and self.token_url.startswith("https://")):
            raise PodshedError("`tokenUrl` must be an https:// address.")
        if not self.password_file.startswith("/"):
            raise PodshedError("`passwordFile` must be an absolute path.")

    def covers(self, url: str) -> bool:
        if origin_of(url) != origin_of(self.url):
            return False
        path, own = (unquote(urlsplit(each).path).rstrip("/") + "/" for each in (url, self.url))
        # A server may read any of these as a way up and out of the login's path.
        return path.startswith(own) and not any(way in path for way in ("/..", "\\", "%"))


def password_of(login: ChartLogin) -> str:
    name = f"the password of the login for {login.url} ({login.password_file})"
    if password := read_text(Path(login.password_file), _MAX_PASSWORD_BYTES, name).strip("\r\n"):
        return password
    raise PodshedError(f"{name} is empty.")
