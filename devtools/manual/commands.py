"""Every command with its flags, as --help has them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import typer.main

from devtools.manual import markdown
from podshed.cli.main import COMMANDS, PLUGIN_COMMANDS, build_app

_HEADING = ("Flag", "Meaning")
# A flag of this many commands is described once.
_SHARED_FROM = 3
_RUN_BY_THE_CHART = ("recorder", "evicter", "actions")


def page() -> str:
    app = build_app(name for name in COMMANDS if name not in _RUN_BY_THE_CHART)
    commands = dict(_leaves(typer.main.get_command(app), ()))
    flags = {
        path: [_row(each) for each in command.params if not each.hidden and (each.help or each.envvar)]
        for path, command in commands.items()
    }
    uses = Counter(row for rows in flags.values() for row in rows)
    shared = [row for row, count in uses.items() if count >= _SHARED_FROM]
    sections = [
        "## Shared flags",
        "`--help` says which commands take these.",
        markdown.table(_HEADING, shared),
    ]
    first_use: dict[tuple[str, str], str] = {}
    for path, command in commands.items():
        name = " ".join(("kubectl podshed" if path[0] in PLUGIN_COMMANDS else "podshed", *path))
        sections += [f"## {name}", markdown.prose(command.help.partition("\b")[0])]
        rows = [row for row in flags[path] if row not in shared]
        repeated = [row for row in flags[path] if first_use.setdefault(row, name) != name and row in rows]
        if len(repeated) > len(rows) / 2 > 1:
            sections.append(f"It has the settings of `{first_use[repeated[0]]}`, and these:")
            rows = [row for row in rows if row not in repeated]
        sections += [markdown.table(_HEADING, rows)] if rows else []
    return markdown.page("Commands", "`--help`, which also has examples", *sections)


def _leaves(command: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if hasattr(command, "commands"):
        for name, child in command.commands.items():
            yield from _leaves(child, (*path, name))
    else:
        yield path, command


def _row(parameter: Any) -> tuple[str, str]:
    choices = "|".join(map(str, getattr(parameter.type, "choices", ())))
    value = parameter.metavar or choices
    if parameter.param_type_name == "argument":
        names = [value]
    else:
        names = parameter.opts + parameter.secondary_opts
        names[-1] = f"{names[-1]} {value}".strip()
    names += [f"${parameter.envvar}"] if parameter.envvar else []
    default = f" Default: {markdown.code(str(parameter.default))}." if parameter.default else ""
    return ", ".join(map(markdown.code, names)), markdown.prose(parameter.help or "") + default
