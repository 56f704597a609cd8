"""The task that is run every night."""

from functools import partial

from invoke.context import Context

from envlag.cli.tasks.registry import task


@task(
    accept="Measure nothing, and make the last night's locks the accepted ones.",
    as_of="Replay a past night, such as 2025-04-15. With --accept: the night that you mean.",
    budget="Time to spend on trials, shared among the cells. Default: the matrix's, or 10m a cell.",
    fail_on="Exit with 4 on: slower, new (slower, and not known yet), faster, inconclusive, or several.",
    junit="Write the JUnit XML to this file too.",
    keep="Remove the runs and images of all but the last N nights. Default: keep all.",
    only="Keep only these cells: a name, a glob or AXIS=VALUE. May be repeated.",
    resume="A night's folder, to continue.",
    shard="I/N: do only every Nth cell, starting at the Ith.",
    state="The folder for accepted locks and past nights. Default: nightly/ in the results folder.",
)
def nightly(
    _: Context,
    matrix: str = "",
    only: list[str] | None = None,
    accept: bool = False,
    as_of: str = "",
    state: str = "",
    shard: str = "",
    keep: str = "",
    metric: str = "",
    margin: str = "",
    budget: str = "",
    runtime: str = "",
    cluster: str = "",
    trust_paste: bool = False,
    resume: str = "",
    fail_on: str = "",
    junit: str = "",
    json: bool = False,
) -> None:
    """Compare today's packages with the accepted ones, and name what made a scenario slower.

    Example: envlag nightly --matrix nightly.yaml --budget 2h --fail-on slower
    """
    from envlag.cli import flags, night_flags, nights, terminal
    from envlag.jobs.nightly import night, spreading

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric, margin=margin)
        settings = night_flags.settings(options, state=state, as_of=as_of, shard=shard, keep=keep)
        failing, junit_file = night_flags.failing(fail_on), night_flags.junit_file(junit)
        chosen = partial(night_flags.chosen, matrix, only or [], options, trust_paste)
        if accept and not resume:
            nights.accept(screen, night.sharded(chosen(), settings.shard), settings)
            return
        typed = {"metric": metric, "margin": margin, "state": state, "accept": accept}
        described = chosen if matrix or only else None
        subject = night_flags.resumed(resume, settings, typed, described) if resume else chosen()
        with spreading.worker(cluster, screen) as work:
            done = night.nightly(subject, settings, screen, work)
        nights.end(screen, done, failing, junit_file)
