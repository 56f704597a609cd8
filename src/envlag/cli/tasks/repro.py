"""The task that measures a forum thread's claims."""

from invoke.context import Context

from envlag.cli.tasks.registry import task


@task(
    thread="A bundled thread, or a folder with a thread.yaml. `envlag list` shows the bundled ones.",
    new="Make the folder for a new thread, and measure nothing.",
    input="NAME=PATH: a file or folder that the thread asks for. May be repeated.",
    full="Use the poster's sizes, which can take hours.",
    fail_on="Exit with 4 on a claim that is not_reproduced, inconclusive, skipped, slower or faster.",
)
def repro(
    _: Context,
    thread: str = "",
    new: str = "",
    input: list[str] | None = None,
    full: bool = False,
    budget: str = "",
    runtime: str = "",
    refresh: bool = False,
    trust_paste: bool = False,
    resume: str = "",
    fail_on: str = "",
    json: bool = False,
) -> None:
    """Measure a forum thread's claims, and set each beside what was reported.

    Example: envlag repro --thread cloud-vs-laptop
    """
    from envlag.cli import flags, reproductions, terminal
    from envlag.jobs.repro import stages as repro

    with terminal.terminal(json) as screen:
        if new:
            reproductions.new(screen, new, measures=bool(thread or resume or input))
            return
        options = flags.options(runtime=runtime, budget=budget, refresh=refresh)
        failing = reproductions.failing_words(fail_on)
        subject, options = reproductions.chosen(thread, full, input or [], resume, options, trust_paste)
        reproductions.end(screen, repro.repro(subject, options, screen), failing)
