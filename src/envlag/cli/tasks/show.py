"""The task that explains an environment."""

from invoke.context import Context

from envlag.cli.tasks.help import ENV
from envlag.cli.tasks.registry import task


@task(env=f"What to explain: {ENV}.")
def show(_: Context, env: str = "", trust_paste: bool = False, json: bool = False) -> None:
    """Say how envlag understands an environment. Offline, and builds nothing.

    Example: envlag show --env issue.md
    """
    from envlag.cli import showing, terminal

    with terminal.terminal(json) as screen:
        showing.show(screen, env, trust_paste)
