"""The `history` task."""

from invoke.context import Context

from envlag.cli.tasks.registry import task


@task(
    matrix="The matrix, by its name or file. Default: the one that `nightly` ran last.",
    state="The folder that `nightly --state` was given. Default: nightly/ in the results folder.",
    only="Keep these cells: a name, a part of one, or a glob. May be repeated.",
    scenario="Keep these scenarios: a name or a glob. May be repeated.",
    last="Show only this many of the latest nights. Default: all.",
    out="Where to write the page. Default: history-MATRIX.html in the results folder.",
)
def history(
    _: Context,
    matrix: str = "",
    state: str = "",
    only: list[str] | None = None,
    scenario: list[str] | None = None,
    last: str = "",
    out: str = "",
    json: bool = False,
) -> None:
    """Show ratios and times over the nights, with causes and changes of packages and hosts."""
    from envlag.cli import histories, terminal

    with terminal.terminal(json) as screen:
        histories.history(screen, matrix, state, only or [], scenario or [], last, out)
