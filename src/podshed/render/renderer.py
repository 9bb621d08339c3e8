"""One render from start to end: check every step, start the pods, run the steps, return all or nothing."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from podshed.errors import PodshedError
from podshed.functions.runner import open_runner
from podshed.render.argocd.application import Application
from podshed.render.context import Context, Output
from podshed.render.diff import step_diff
from podshed.render.plan import plan
from podshed.render.policy import Policy
from podshed.render.programs import Programs, environment_for
from podshed.render.progress import Progress
from podshed.render.repository import Repository
from podshed.render.scratch import scratch_folder
from podshed.yamltext.limits import shared_allowance
from podshed.yamltext.writer import write_documents

if TYPE_CHECKING:
    from podshed.functions.broker.settings import Settings


class _OutOfTime(BaseException):
    """Not an Exception, so that nothing on the way up mistakes it for its own failure."""


@dataclass(frozen=True)
class Options:
    timeout: float
    allow_empty: bool = False
    diff: bool = False
    """Return what each step changed, in place of the manifests."""
    runtime: str = "pods"
    kube_context: str | None = None


def render(
    repository: Repository,
    application: Application,
    policy: Policy,
    progress: Progress,
    broker_settings: Callable[[], Settings],
    options: Options,
) -> bytes:
    timeout = options.timeout
    # The broker gives up a little sooner, because it knows the cause, such as a pod that can't be scheduled.
    deadline = time.time() + max(timeout - 1, timeout * 0.9)
    try:
        with scratch_folder() as scratch:
            programs = Programs(policy, scratch, environment_for(policy, os.environ, scratch))
            with (
                open_runner(
                    broker_settings,
                    project=application.project,
                    deadline=deadline,
                    mount_root=scratch / "work",
                    runtime=options.runtime,
                    context=options.kube_context,
                    folder=scratch,
                ) as runner,
                _time_limit(timeout),
                shared_allowance(),
            ):
                context = Context(repository, application, policy, programs, runner, scratch, progress.note)
                return _run(context, progress, options)
    except _OutOfTime:
        during = f", in {progress.title}" if progress.title else ""
        raise PodshedError(
            f"gave up after {timeout:g} s{during}. PODSHED_RENDER_TIMEOUT sets the limit."
        ) from None
    except OSError as error:
        raise PodshedError(_in_words(error, repository)) from None


def _run(context: Context, progress: Progress, options: Options) -> bytes:
    planned = plan(context)
    tasks = []
    for step in planned.steps:
        with _named(step.title, context), progress.checking(step.title):
            tasks.append(step.check())
    if calls := [call for task in tasks for call in task.calls]:
        context.runner.prepare(calls)
    output, diffs = Output([]), []
    for step, task in zip(planned.steps, tasks, strict=True):
        with _named(step.title, context), progress.running(step.title):
            before, output = output, task.run(output.resources)
            if options.diff:
                diffs.append(step_diff(step.title, before.resources, output.resources))
    if options.diff:
        return "".join(diffs).encode()
    kept = [each.body for each in output.resources if planned.keeps_local_config or not each.is_local_config]
    if not kept and not (options.allow_empty or planned.allow_empty):
        raise PodshedError(
            "the render is empty, which would make Argo CD prune the whole app. "
            "If that is meant, set `allowEmpty: true` in podshed.yaml."
        )
    return output.text if output.text and len(kept) == len(output.resources) else write_documents(kept)


@contextmanager
def _named(title: str, context: Context) -> Iterator[None]:
    try:
        yield
    except PodshedError as error:
        raise PodshedError(f"{title}: {error}") from None
    except OSError as error:
        raise PodshedError(f"{title}: {_in_words(error, context.repository)}") from None
    except RecursionError:
        raise PodshedError(f"{title}: folders are nested too deep.") from None


def _in_words(error: OSError, repository: Repository) -> str:
    place = f"{repository.name(Path(error.filename))}: " if isinstance(error.filename, str) else ""
    return f"{place}{error.strerror or error}."


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """A signal, so that the limit also covers parsing and copying. SIGTERM unwinds too, and so cleans up."""

    def stop(number: int, _: object) -> None:
        raise _OutOfTime if number == signal.SIGALRM else SystemExit(128 + number)

    before = {number: signal.signal(number, stop) for number in (signal.SIGALRM, signal.SIGTERM)}
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in before.items():
            signal.signal(number, handler)
