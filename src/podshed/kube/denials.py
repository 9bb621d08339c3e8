"""Telling when an admission rule has refused a write, and quoting it."""

import re

from podshed.errors import printable
from podshed.kube.client import ApiError

# A rule picks its own status code: Kyverno 400, Gatekeeper 403, a policy 422. A dead webhook gives 500.
_DENIAL = re.compile(
    r'admission webhook "[^"]*" denied|failed calling webhook "|ValidatingAdmissionPolicy .* denied request'
)
_URL = re.compile(r'"https://[^"]*"')
_QUOTE_LENGTH = 500


def is_denial(error: BaseException) -> bool:
    return isinstance(error, ApiError) and _DENIAL.search(str(error)) is not None


def is_lasting(error: BaseException) -> bool:
    """Whether the same write would be refused again: by a rule, by validation, or for lack of a right."""
    return is_denial(error) or (isinstance(error, ApiError) and error.status in (400, 403, 422))


def quote(error: BaseException) -> str:
    """One short line, from the rule's name on. A webhook's address is left out, since it may hold a key."""
    text = str(error)
    if found := _DENIAL.search(text):
        text = text[found.start() :]
    line = printable(" ".join(_URL.sub("its address", text).split()))
    return line if len(line) <= _QUOTE_LENGTH else line[: _QUOTE_LENGTH - 3] + "..."
