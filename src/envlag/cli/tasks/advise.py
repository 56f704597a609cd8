"""The task that searches for the fastest settings."""

from invoke.context import Context

from envlag.cli.tasks.help import ENV
from envlag.cli.tasks.registry import task


@task(
    env=f"The starting point: {ENV}.",
    vary="NAME=A,B,C: a variable, parameter or limit to search, or a {NAME} in --args. May be repeated.",
    keep="Do not search this: threads, device, or one of the scenario's parameters. May be repeated.",
    change_learning="Also search the scenario's parameters that change what is learned, such as batch size.",
    margin="A smaller gain than this is not advised. Default: 10%.",
    fail_on="Exit with 4 on: faster (a change is advised), inconclusive, or both with a comma.",
)
def advise(
    _: Context,
    env: str = "",
    scenario: str = "",
    vary: list[str] | None = None,
    keep: list[str] | None = None,
    change_learning: bool = False,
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
    """Search for the fastest settings on this host, and confirm them on fresh trials.

    Example: envlag advise --env laptop.yaml --scenario train.py --args "--workers {n}" --vary n=1,2,4
    """
    from envlag.cli import advice, flags, measuring, terminal
    from envlag.config.scenarios import ScriptFlags
    from envlag.jobs.advise import stages as advise

    with terminal.terminal(json) as screen:
        options = flags.options(runtime=runtime, budget=budget, metric=metric, margin=margin, refresh=refresh)
        failing = flags.failing_words(fail_on)
        script = ScriptFlags(args, module, cost, rate, until, count, for_, deadline)
        subject = measuring.subject(
            resume,
            options,
            {"metric": metric, "margin": margin},
            lambda: advice.starting_point(env, scenario, script, options, trust_paste),
            described=bool(env or scenario) or script != ScriptFlags(),
        )
        options = advice.with_wishes(options, subject, vary or [], keep or [], change_learning)
        advice.end(screen, advise.advise(subject, options, screen), failing)
