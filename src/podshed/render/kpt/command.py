"""The command that a Kptfile's `exec` stands for, and the folder that it runs in."""

from __future__ import annotations

import os
import re
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.policy import Policy

_PIECE = re.compile(r"""\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)"|([^ \t\r\n\\'"]+)""", re.DOTALL)
_TOKEN = re.compile(rf"[ \t\r\n]+|#[^\n]*|(?P<word>(?:{_PIECE.pattern})+)|(?P<stray>.)", re.DOTALL)


def split(text: str) -> list[str]:
    """As Go's shlex does. Python's differs on `#` inside a word, and on a backslash in double quotes."""
    words = []
    for token in _TOKEN.finditer(text):
        if token["stray"]:
            raise PodshedError(f"`exec` has an unfinished {token['stray']}. Close it, or escape it.")
        if token["word"]:
            words.append(_PIECE.sub(_unquoted, token["word"]))
    if not words or not words[0]:
        raise PodshedError("`exec` names no program.")
    return words


def _unquoted(piece: re.Match[str]) -> str:
    escaped, single, double, bare = piece.groups("")
    return escaped + single + re.sub(r"(?s)\\(.)", r"\1", double) + bare


def command_for(text: str, policy: Policy, package: Path) -> list[str]:
    if text not in policy.programs:
        program, *arguments = split(text)
        return policy.program(program, arguments)
    # The whole line is allowed: as a name on the operator's list, as a path with spaces, or as a command.
    command = policy.program(text)
    return split(text) if command == [text] and not os.path.exists(package / text) else command  # noqa: PTH110


def working_folder(command: list[str], policy: Policy, root: Path, package: Path) -> Path:
    """kpt runs a program wherever kpt was started, so the files that the command names tell where that is."""
    program, *arguments = command
    words = [program, *arguments] if "/" in program else arguments
    paths = [word for word in words if word and not word.startswith("/")]
    for folder in (root, package) if policy.confined else (Path.cwd(), root, package):
        if any(os.path.exists(folder / path) for path in paths):  # noqa: PTH110 - a word may be any length.
            return folder
    return root
