"""The steps of `run` as tasks, and those that look after what is stored."""

from invoke.context import Context

from envlag.cli.tasks.help import SCENARIOS
from envlag.cli.tasks.registry import task


@task()
def lock(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    env: str = "",
    runtime: str = "",
    trust_paste: bool = False,
    refresh: bool = False,
    save: bool = False,
    json: bool = False,
) -> None:
    """Resolve each cell to exact packages with hashes."""
    from envlag.cli import flags, steps, terminal

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, refresh=refresh)
        steps.lock(screen, steps.subject(matrix, only or [], env, trust_paste), options, save)


@task()
def build(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    env: str = "",
    runtime: str = "",
    trust_paste: bool = False,
    refresh: bool = False,
    json: bool = False,
) -> None:
    """Build each cell's image or folder, and check that it holds what was asked for."""
    from envlag.cli import flags, steps, terminal

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, refresh=refresh)
        steps.build(screen, steps.subject(matrix, only or [], env, trust_paste), options)


@task(scenario=SCENARIOS)
def plan(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    scenario: list[str] | None = None,
    metric: str = "",
    budget: str = "",
    runtime: str = "",
    trust_paste: bool = False,
    json: bool = False,
) -> None:
    """List a run's cells, downloads and launches, without doing any."""
    from envlag.cli import flags, measuring, steps, terminal
    from envlag.config.scenarios import ScriptFlags

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric)
        chosen = measuring.chosen_matrix(
            matrix, only or [], scenario or [], ScriptFlags(), options.metric, trust_paste
        )
        steps.plan(screen, chosen, options)


@task()
def report(_: Context, run: str = "", json: bool = False) -> None:
    """Show a stored run, and write its report again."""
    from envlag.cli import measuring, nights, terminal

    with terminal.terminal(json) as screen:
        if night := nights.meant(run):
            nights.report(screen, night)
        else:
            measuring.report(screen, run)


@task()
def list_(_: Context, json: bool = False) -> None:
    """List the bundled matrices, scenarios and threads, and what is stored."""
    from envlag.cli import listings, terminal

    with terminal.terminal(json) as screen:
        listings.list_all(screen)


@task()
def clean(
    context: Context, downloads: bool = False, runs: bool = False, dry_run: bool = False, json: bool = False
) -> None:
    """Free disk: remove the images and folders that envlag built, and nothing else."""
    from envlag.cli import listings, terminal

    with terminal.terminal(json) as screen:
        listings.clean(screen, downloads, runs, dry_run or context.config.run.dry)  # `invoke clean --dry`
