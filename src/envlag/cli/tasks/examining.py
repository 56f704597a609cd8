"""The tasks that look at one environment and time no scenario."""

from invoke.context import Context

from envlag.cli.tasks.registry import task


@task(
    env="python:PATH, image:TAG, an environment file or a pasted one. Default: the python on PATH.",
    build="Build a file's environment and examine that. Without it, only the file's text is read.",
)
def doctor(
    _: Context,
    env: str = "",
    build: bool = False,
    runtime: str = "",
    trust_paste: bool = False,
    json: bool = False,
) -> None:
    """Look, in seconds, for what commonly makes an environment slow."""
    from envlag.cli import examinations, terminal

    with terminal.terminal(json) as screen:
        examinations.doctor(screen, env, build, runtime, trust_paste)


@task(
    out="The environment file to write.",
    env="What to record: python:PATH or image:TAG. Default: the python on PATH.",
    script="Instead, write one file that makes a capture where envlag is not installed.",
)
def capture(_: Context, out: str = "", env: str = "", script: str = "", json: bool = False) -> None:
    """Record an existing environment and its host as an environment file."""
    from envlag.cli import examinations, terminal

    with terminal.terminal(json) as screen:
        examinations.capture(screen, out, env, script)
