"""The tasks that launch scenarios."""

from invoke.context import Context

from envlag.cli.tasks.help import SCENARIOS
from envlag.cli.tasks.registry import task


@task(scenario=SCENARIOS)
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
    cluster: str = "",
    refresh: bool = False,
    trust_paste: bool = False,
    resume: str = "",
    fail_on: str = "",
    json: bool = False,
) -> None:
    """Lock, build and measure a matrix, and say which environments are slower.

    Example: envlag run --matrix blas --only netlib
    """
    from envlag.cli import flags, measuring, terminal
    from envlag.config.scenarios import ScriptFlags
    from envlag.jobs.compare import stages as run

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric, margin=margin, refresh=refresh)
        failing = flags.failing_words(fail_on)
        script = ScriptFlags(args, module, cost, rate, until, count, for_, deadline)
        subject = measuring.subject(
            resume,
            options,
            {"metric": metric, "margin": margin},
            lambda: measuring.chosen_matrix(
                matrix, only or [], scenario or [], script, options.metric, trust_paste
            ),
            described=bool(matrix or only or scenario) or script != ScriptFlags(),
            on_cluster=bool(cluster),
        )
        if cluster:
            measuring.run_on_cluster(screen, cluster, subject, options, failing)
        else:
            measuring.end(screen, run.run("run", subject, options, screen), failing)


@task()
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
    trust_paste: bool = False,
    resume: str = "",
    fail_on: str = "",
    json: bool = False,
) -> None:
    """Say whether one environment is slower than another.

    Example: envlag compare --baseline laptop.yaml --candidate image:trainer --scenario train.py
    """
    from envlag.cli import flags, measuring, terminal
    from envlag.config.scenarios import ScriptFlags
    from envlag.jobs.compare import stages as run

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric, margin=margin, refresh=refresh)
        failing = flags.failing_words(fail_on)
        script = ScriptFlags(args, module, cost, rate, until, count, for_, deadline)
        subject = measuring.subject(
            resume,
            options,
            {"metric": metric, "margin": margin},
            lambda: measuring.chosen_sides(
                {"baseline": baseline, "candidate": candidate}, scenario, script, options, trust_paste
            ),
            described=bool(baseline or candidate or scenario) or script != ScriptFlags(),
        )
        measuring.end(screen, run.run("compare", subject, options, screen), failing)


@task()
def why(
    _: Context,
    fast: str = "",
    slow: str = "",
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
    min_gap: str = "",
    newest: bool = False,
    budget: str = "",
    runtime: str = "",
    refresh: bool = False,
    trust_paste: bool = False,
    resume: str = "",
    fail_on: str = "",
    json: bool = False,
) -> None:
    """Find the difference that makes one environment slower, and say what to change.

    Example: envlag why --fast laptop.yaml --slow image:trainer --scenario train.py
    """
    from envlag.cli import flags, measuring, terminal
    from envlag.config.scenarios import ScriptFlags
    from envlag.jobs.why import stages as why

    with terminal.terminal(json) as screen:
        options = flags.options(
            runtime=runtime, budget=budget, metric=metric, min_gap=min_gap, newest=newest, refresh=refresh
        )
        failing = flags.failing_words(fail_on)
        script = ScriptFlags(args, module, cost, rate, until, count, for_, deadline)
        subject = measuring.subject(
            resume,
            options,
            {"metric": metric, "min_gap": min_gap, "newest": newest},
            lambda: measuring.chosen_sides(
                {"fast": fast, "slow": slow}, scenario, script, options, trust_paste
            ),
            described=bool(fast or slow or scenario) or script != ScriptFlags(),
        )
        measuring.end(screen, why.why(subject, options, screen), failing)
