"""Columns that fit a terminal, and plain whole lines in a pipe. Text is never read as markup."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from podshed.plugin.output import encodable

_GAP = 3
_NARROWEST = 28  # a last column with less room moves to a line of its own


class Cell(NamedTuple):
    text: str
    style: str = ""
    limit: int | None = None  # in a terminal, cut it to this width


class Screen:
    def __init__(self, width: int | None = None, *, colour: bool = False) -> None:
        """With no width, nothing is wrapped or cut."""
        self._width = width
        self._console = Console(force_terminal=colour, color_system="standard" if colour else None)

    @classmethod
    def of_stdout(cls) -> "Screen":
        if not sys.stdout.isatty():
            return cls()
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(os.get_terminal_size(sys.stdout.fileno()).columns or 80, colour=colour)

    def line(self, text: str = "", style: str = "") -> None:
        self.rows([[Cell(text, style)]])

    def rows(
        self, rows: Sequence[Sequence[Cell]], at_least: Sequence[int] = (), indent: int = 0
    ) -> list[int]:
        """Print a table whose last column wraps. Returns the widths, for more rows to line up with."""
        widths = self.widths(rows, at_least)
        if self._width is None and not self._console.is_terminal:  # rich takes seconds over a long table
            print("\n".join(self._plain_line(row, widths, indent) for row in rows), flush=True)
            return widths
        table = [[self._text(cell) for cell in row] for row in rows]
        lines = [line for *leading, last in table for line in self._lay_out(leading, last, widths, indent)]
        for line in lines:
            line.rstrip()
        self._console.print(Text("\n").join(lines), soft_wrap=True)
        return widths

    def widths(self, rows: Sequence[Sequence[Cell]], at_least: Sequence[int] = ()) -> list[int]:
        """Of every column but the last."""
        columns = list(zip(*rows, strict=True))[:-1]
        widths = [max(self._text(cell).cell_len for cell in set(column)) for column in columns]
        return [max(pair) for pair in zip(widths, at_least or widths, strict=True)]

    def fits(self, rows: Sequence[Sequence[Cell]], at_least: Sequence[int] = ()) -> bool:
        """Whether the last column has room beside the others."""
        needed = min(max(self._text(row[-1]).cell_len for row in rows), _NARROWEST)
        return (
            self._width is None or sum(w + _GAP for w in self.widths(rows, at_least)) + needed <= self._width
        )

    def _plain_line(self, row: Sequence[Cell], widths: list[int], indent: int) -> str:
        *leading, last = (encodable(cell.text) for cell in row)
        padded = (
            text + " " * (width - cell_len(text) + _GAP) for text, width in zip(leading, widths, strict=True)
        )
        return f"{' ' * indent}{''.join(padded)}{last}".rstrip()

    def _text(self, cell: Cell) -> Text:
        text = Text()
        text.append(encodable(cell.text), cell.style)
        if self._width and cell.limit and text.cell_len > cell.limit:
            text.truncate(cell.limit - 3, overflow="crop")
            text.append("...", cell.style)
        return text

    def _lay_out(self, leading: list[Text], last: Text, widths: list[int], indent: int) -> list[Text]:
        first = Text(" " * indent)
        for text, width in zip(leading, widths, strict=True):
            first.append(text).append(" " * (width - text.cell_len + _GAP))
        margin = first.cell_len
        if self._width is None or margin + last.cell_len <= self._width:
            return [first + last]
        if leading and self._width - margin < _NARROWEST:
            return [first, *self._lay_out([], last, [], indent + 4)] if last.plain else [first]
        head, *rest = last.wrap(self._console, max(self._width - margin, 1), overflow="fold")
        return [first + head, *(Text(" " * margin) + line for line in rest)]
