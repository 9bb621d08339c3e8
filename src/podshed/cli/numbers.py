"""Flags that take a whole number."""

import math
import re
from typing import Any

import typer


def whole_number(envvar: str, purpose: str, *, least: float = -math.inf, most: float = math.inf) -> Any:
    """An option that also reads `8080.0`, as a tool that keeps numbers as floats writes it."""

    def parse(value: str | int) -> int:
        try:
            number = int(re.sub(r"(?<=\d)\.0+$", "", str(value).strip()))
        except ValueError:
            raise typer.BadParameter(f"{value!r} is not a whole number.") from None
        if number < least:
            raise typer.BadParameter(f"{number} is less than {least}.")
        if number > most:
            raise typer.BadParameter(f"{number} is more than {most}.")
        return number

    return typer.Option(envvar=envvar, help=purpose, parser=parse, metavar="<int>")


def port_number(envvar: str, purpose: str, *, least: int = 0) -> Any:
    """The C library would wrap a larger number round, and listen on another port."""
    return whole_number(envvar, purpose, least=least, most=65535)
