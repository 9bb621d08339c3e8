"""`podshed action run`: carry out a ResourceAction with the caller's own credentials."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from podshed.errors import PodshedError, UsageError

if TYPE_CHECKING:
    from podshed.actions.spec import Action

_MAX_FILE_BYTES = 8 * 2**20

app = typer.Typer(help="Carry out a ResourceAction here, without the controller.", no_args_is_help=True)


@app.command()
def run(
    filename: Annotated[
        str, typer.Option("--filename", "-f", metavar="FILE", help="The ResourceAction; - reads stdin.")
    ] = "",
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="For an action that names none. Default: the context's.")
    ] = "",
    context: Annotated[str | None, typer.Option(help="The kubeconfig context to use.")] = None,
    kubeconfig: Annotated[Path | None, typer.Option(help="The kubeconfig file to use.")] = None,
    # How the controller's pods start it. Not public.
    name: Annotated[str, typer.Option(hidden=True)] = "",
    uid: Annotated[str, typer.Option(hidden=True)] = "",
    account: Annotated[str, typer.Option(hidden=True)] = "",
) -> None:
    """Make the change, await the result, and print the status as JSON. Exits with 1 if the action fails.

    \b
    Examples:
      podshed action run -f scale.yaml -n shop
    """
    from podshed.inputs.lean_imports import import_aiohttp

    import_aiohttp()
    if name and uid and account:
        from podshed.actions.executor.in_pod import run_in_pod

        run_in_pod(name, uid, account)
        return
    if not filename:
        raise UsageError("name the ResourceAction's file with -f")

    import asyncio

    from podshed.actions.executor.execution import run_as_caller
    from podshed.actions.executor.task import parse_task
    from podshed.actions.results import WARNING
    from podshed.kube.config import load_config

    action = _read(filename, namespace)
    task = parse_task(action)
    result = asyncio.run(run_as_caller(load_config(kubeconfig, context), action, task))
    print(json.dumps({"phase": result.phase, "message": result.message, "outputs": result.outputs}, indent=2))
    if result.phase == "Failed":
        raise PodshedError(result.message)
    for warning in result.message.split(f". {WARNING}")[1:]:
        print(f"{WARNING}{warning}", file=sys.stderr)


def _read(filename: str, namespace: str) -> "Action":
    from podshed.actions.spec import action_from_file
    from podshed.inputs.files import read_file
    from podshed.yamltext.values import read_values

    path, shown = (None, "standard input") if filename == "-" else (Path(filename), filename)
    documents = read_values(read_file(path, _MAX_FILE_BYTES, shown), shown)
    try:
        return action_from_file(documents, namespace)
    except PodshedError as error:
        raise PodshedError(f"{shown}: {error}") from error
