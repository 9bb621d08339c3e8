"""Redirects, followed by hand: aiohttp would quote the address anew, which breaks a CDN's signature."""

from collections.abc import Mapping

from yarl import URL

MAX_REDIRECTS = 10


def redirect_target(url: URL, status: int, headers: Mapping[str, str]) -> URL | None:
    is_redirect = status in (301, 302, 303, 307, 308) and "Location" in headers
    return url.join(URL(headers["Location"], encoded=True)) if is_redirect else None


def same_origin(one: URL, other: URL) -> bool:
    """Whether a login for the one may go to the other."""
    return _origin(one) == _origin(other)


def _origin(url: URL) -> tuple[object, ...]:
    return url.scheme, (url.raw_host or "").lower(), url.port, url.user
