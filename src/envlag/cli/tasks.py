"""The tasks and their flags. Each imports its work when called, so that `--help` is instant."""

import inspect
from collections.abc import Callable
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.tasks import Task

from envlag.cli.help import HELP

_TASKS: list[Task[Any]] = []


def _task(body: Callable[..., None]) -> Callable[..., None]:
    name = body.__name__.rstrip("_")
    flags = list(inspect.signature(body).parameters.values())[1:]
    _TASKS.append(
        Task(
            body,
            name=name,
            auto_shortflags=False,
            iterable=[flag.name for flag in flags if flag.default is None],
            help={flag.name: HELP.get(f"{name} {flag.name}") or HELP[flag.name] for flag in flags},
        )
    )
    return body


def collection() -> Collection:
    return Collection(*_TASKS)


@_task
def run(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    scenario: list[str] | None = None,
    args: str = "",
    module: str = "",
    cost: str = "",
    rate: str = "",
    until: str = "",
    count: str = "",
    for_: str = "",
    deadline: str = "",
    metric: str = "",
    margin: str = "",
    budget: str = "",
    runtime: str = "",
    refresh: bool = False,
    resume: str = "",
    fail_on: str = "",
    json: bool = False,
) -> None:
    """Lock, build and measure a matrix, and say which environments are slower.

    Example: envlag run --matrix blas --only netlib
    """
    from envlag.cli import flags, measuring, terminal
    from envlag.sources.scenarios import ScriptFlags
    from envlag.workflows import run

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric, margin=margin, refresh=refresh)
        failing = flags.failing_words(fail_on)
        script = ScriptFlags(args, module, cost, rate, until, count, for_, deadline)
        subject = (
            flags.resumed(resume, options, metric)
            if resume
            else measuring.chosen_matrix(matrix, only or [], scenario or [], script, options.metric)
        )
        measuring.end(screen, run.run("run", subject, options, screen), failing)


@_task
def compare(
    _: Context,
    baseline: str = "",
    candidate: str = "",
    scenario: str = "",
    args: str = "",
    module: str = "",
    cost: str = "",
    rate: str = "",
    until: str = "",
    count: str = "",
    for_: str = "",
    deadline: str = "",
    metric: str = "",
    margin: str = "",
    budget: str = "",
    runtime: str = "",
    refresh: bool = False,
    resume: str = "",
    fail_on: str = "",
    json: bool = False,
) -> None:
    """Say whether one environment is slower than another.

    Example: envlag compare --baseline laptop.yaml --candidate image:trainer --scenario train.py
    """
    from envlag.cli import flags, measuring, terminal
    from envlag.sources.scenarios import ScriptFlags
    from envlag.workflows import run

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric, margin=margin, refresh=refresh)
        failing = flags.failing_words(fail_on)
        script = ScriptFlags(args, module, cost, rate, until, count, for_, deadline)
        subject = (
            flags.resumed(resume, options, metric)
            if resume
            else measuring.chosen_sides(
                {"baseline": baseline, "candidate": candidate}, scenario, script, options
            )
        )
        measuring.end(screen, run.run("compare", subject, options, screen), failing)


@_task
def lock(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    env: str = "",
    runtime: str = "",
    refresh: bool = False,
    save: bool = False,
    json: bool = False,
) -> None:
    """Resolve each cell to exact packages with hashes."""
    from envlag.cli import flags, listings, terminal

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, refresh=refresh)
        listings.lock(screen, listings.subject(matrix, only or [], env), options, save)


@_task
def build(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    env: str = "",
    runtime: str = "",
    refresh: bool = False,
    json: bool = False,
) -> None:
    """Build each cell's image or folder, and check that it holds what was asked for."""
    from envlag.cli import flags, listings, terminal

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, refresh=refresh)
        listings.build(screen, listings.subject(matrix, only or [], env), options)


@_task
def plan(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    scenario: list[str] | None = None,
    metric: str = "",
    budget: str = "",
    runtime: str = "",
    json: bool = False,
) -> None:
    """List a run's cells, downloads and launches, without doing any."""
    from envlag.cli import flags, listings, measuring, terminal
    from envlag.sources.scenarios import ScriptFlags

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric)
        chosen = measuring.chosen_matrix(matrix, only or [], scenario or [], ScriptFlags(), options.metric)
        listings.plan(screen, chosen, options)


@_task
def report(_: Context, run: str = "", json: bool = False) -> None:
    """Show a stored run, and write its report again."""
    from envlag.cli import measuring, terminal

    with terminal.terminal(json) as screen:
        measuring.report(screen, run)


@_task
def list_(_: Context, json: bool = False) -> None:
    """List the bundled matrices and scenarios, and what is stored."""
    from envlag.cli import listings, terminal

    with terminal.terminal(json) as screen:
        listings.list_all(screen)


@_task
def clean(
    _: Context, downloads: bool = False, runs: bool = False, dry_run: bool = False, json: bool = False
) -> None:
    """Free disk: remove the images and folders that envlag built, and nothing else."""
    from envlag.cli import listings, terminal

    with terminal.terminal(json) as screen:
        listings.clean(screen, downloads, runs, dry_run)
