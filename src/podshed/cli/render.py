"""`podshed render`: prints the manifests of a folder, on a laptop and as Argo CD's plugin."""

import gc
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from podshed.errors import PodshedError

# Argo CD stops waiting after 60 s, and has to copy the repository first.
_ARGOCD_TIMEOUT = 50
_LAPTOP_TIMEOUT = 300


def command(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="[DIR]", help="Holds a podshed.yaml, a kustomization, a Kptfile, a chart or manifests."
        ),
    ] = Path(),
    functions: Annotated[
        list[str] | None,
        typer.Option("--function", metavar="IMAGE|YAML", help="Append a function step. Repeatable."),
    ] = None,
    allow_exec: Annotated[
        list[str] | None,
        typer.Option(metavar="PROGRAM", help="Let exec functions run this program. Repeatable."),
    ] = None,
    enable_helm: Annotated[
        bool, typer.Option("--enable-helm", help="Let a kustomization have helmCharts.")
    ] = False,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Accept a render with no resources.")
    ] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Print what each step changed, with Secrets' values hidden.")
    ] = False,
    runtime: Annotated[
        Literal["pods", "podman", "docker"],
        typer.Option(help="Where functions with an image run."),
    ] = "pods",
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="The kubeconfig context to use.")
    ] = None,
    policy_file: Annotated[
        Path | None,
        typer.Option(
            "--policy", envvar="PODSHED_RENDER_POLICY", help="Distrust the repository, and apply these rules."
        ),
    ] = None,
    timeout: Annotated[
        str | None,
        typer.Option(
            envvar="PODSHED_RENDER_TIMEOUT",
            metavar="DURATION",
            help="Give up after this long. [default: 5m; Argo CD: 50s]",
        ),
    ] = None,
    discover: Annotated[
        bool, typer.Option("--discover", help="Print why the plugin would claim DIR, or nothing.")
    ] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of podshed.yaml.")] = False,
) -> None:
    """Print the manifests of a pipeline of Helm, KRM functions and Kustomize.

    \b
    Examples:
      podshed render apps/web
      podshed render apps/web --runtime podman --diff
      podshed render --schema
    """
    if discover:
        from podshed.render.argocd.discovery import reason_to_claim

        if reason := reason_to_claim(folder, os.environ, policy_file):
            print(reason)
        return
    if schema:
        from podshed.render.pipeline import json_schema

        print(json.dumps(json_schema(), indent=2))
        return

    from dataclasses import replace

    from podshed.cli.broker_options import parse_settings
    from podshed.render.argocd.application import describe, find_repository, under_argocd
    from podshed.render.policy import ANY_ARGUMENTS, Policy, load_policy
    from podshed.render.progress import Progress
    from podshed.render.renderer import Options, render

    # Manifests are millions of objects, with no cycles worth looking for.
    gc.disable()
    in_argocd = under_argocd(os.environ)
    repository = find_repository(folder, os.environ, has_policy=policy_file is not None)
    application = describe(repository.app, os.environ, functions or ())
    policy = load_policy(policy_file, application.project) if policy_file else Policy(confined=in_argocd)
    allowed = {name: [name, ANY_ARGUMENTS] for name in allow_exec or ()}
    policy = replace(
        policy, programs=policy.programs | allowed, enable_helm=policy.enable_helm or enable_helm
    )
    options = Options(time_limit(timeout, in_argocd=in_argocd), allow_empty, diff, runtime, context)
    progress = Progress(sys.stderr, live=sys.stderr.isatty() and os.environ.get("TERM") != "dumb")
    sys.stdout.buffer.write(render(repository, application, policy, progress, parse_settings, options))
    sys.stdout.buffer.flush()


def time_limit(timeout: str | None, *, in_argocd: bool) -> float:
    from podshed.inputs.times import parse_duration

    if timeout is None:
        return _ARGOCD_TIMEOUT if in_argocd else _LAPTOP_TIMEOUT
    if not (seconds := parse_duration(timeout, "--timeout").total_seconds()):
        raise PodshedError("--timeout must be longer than zero.")
    return seconds
