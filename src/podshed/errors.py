"""The one way to report an error, and to show text that somebody else wrote."""

import unicodedata

_INVISIBLE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


class PodshedError(Exception):
    """A failure that the user can act on. The message names the thing, the cause and the way out."""

    exit_code = 1

    def report(self) -> str:
        """As a command prints it."""
        return "podshed: " + printable(str(self), keep="\n\t")


class UsageError(PodshedError):
    """The command line is wrong."""

    exit_code = 2


def printable(text: str, *, keep: str = "") -> str:
    """Spell out control and direction characters, bar those in `keep`, so a terminal can't obey them."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode()
        if char not in keep and unicodedata.category(char) in _INVISIBLE
        else char
        for char in text
    )
