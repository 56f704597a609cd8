"""The tasks. Each imports its job when called, so that `--help` is instant."""

import atexit
import gc
from typing import TYPE_CHECKING

from invoke.collection import Collection

from envlag import api
from envlag.cli.flags import COMPARING, ENV, FOR_COMMITS, PICKING, SCENARIOS, TASKS, Repeated, task, task_of
from envlag.model.errors import BadInput

if TYPE_CHECKING:
    from envlag.cli.terminal import Terminal
    from envlag.jobs.answer import Answer
    from envlag.jobs.flags import Flags


def collection() -> Collection:
    return Collection(*TASKS)


task_of(api.run, "--matrix blas --only netlib", scenario=SCENARIOS, fail_on=COMPARING)
task_of(
    api.compare,
    "--baseline laptop.yaml --candidate image:trainer --scenario train.py",
    env=FOR_COMMITS,
    fail_on=COMPARING,
)
task_of(api.why, "--fast laptop.yaml --slow image:trainer --scenario train.py", env=FOR_COMMITS)
task_of(
    api.advise,
    '--env laptop.yaml --scenario train.py --args "--workers {n}" --vary n=1,2,4',
    env=f"The starting point: {ENV}.",
    vary="NAME=A,B,C: a variable, parameter or limit to search, or a {NAME} in --args. May be repeated.",
    keep="Do not search this: threads, device, or one of the scenario's parameters. May be repeated.",
    change_learning="Also search the scenario's parameters that change what is learned, such as batch size.",
    margin="A smaller gain than this is not advised. Default: 10%.",
    fail_on="Exit with 4 on: faster (a change is advised), inconclusive, or both with a comma.",
)
task_of(api.show, "--env issue.md", env=f"What to explain: {ENV}.")
task_of(
    api.doctor,
    env="python:PATH, image:TAG, ssh://HOST/PATH, an environment file, a paste. Default: the python on PATH.",
    build="Build a file's environment and examine that. Without it, only the file's text is read.",
    gpu="Also check that envlag measures this host's GPU rightly. Needs torch, and takes some minutes.",
)


@task(
    out="The environment file to write.",
    env="What to record: python:PATH, image:TAG or ssh://HOST/PATH. Default: the python on PATH.",
    script="Instead, write one file that makes a capture where envlag is not installed.",
)
def capture(screen: "Terminal", out: str = "", env: str = "", script: str = "") -> "Answer":
    """Record an existing environment and its host as an environment file."""
    from envlag.jobs.doctor import stages

    return stages.capture(out, env, script, screen)


@task(
    *("budget", "runtime", "refresh", "trust_paste", "resume", "fail_on"),
    thread="A bundled thread, or a folder with a thread.yaml. `envlag list` shows the bundled ones.",
    new="Make the folder for a new thread, and measure nothing.",
    input="NAME=PATH: a file or folder that the thread asks for. May be repeated.",
    full="Use the poster's sizes, which can take hours.",
    fail_on="Exit with 4 on a claim that is not_reproduced, inconclusive, skipped, slower or faster.",
)
def repro(
    screen: "Terminal",
    flags: "Flags",
    thread: str = "",
    new: str = "",
    input: Repeated = (),
    full: bool = False,
) -> "Answer":
    """Measure a forum thread's claims, and set each beside what was reported.

    Example: envlag repro --thread cloud-vs-laptop
    """
    from envlag.jobs.repro import stages
    from envlag.jobs.repro.answer import FAILING, NewThreadAnswer, ReproAnswer

    if new and (thread or flags.resume or input):
        raise BadInput("`--new` measures nothing, so `--thread`, `--input` and `--resume` do not go with it.")
    if new:
        return NewThreadAnswer(folder=str(stages.new_thread(new)))
    failing = flags.failing(FAILING)
    return ReproAnswer.of(stages.repro(*flags.thread(thread, full, input), screen)).failing_on(failing)


@task(
    *("matrix", "only", "metric", "margin", "budget", "runtime", "cluster"),
    *("trust_paste", "same_work", "resume", "fail_on"),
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
    screen: "Terminal",
    flags: "Flags",
    accept: bool = False,
    as_of: str = "",
    state: str = "",
    shard: str = "",
    keep: str = "",
    junit: str = "",
) -> "Answer":
    """Compare today's packages with the accepted ones, and name what made a scenario slower.

    Example: envlag nightly --matrix nightly.yaml --budget 2h --fail-on slower
    """
    from envlag.jobs.nightly import stages
    from envlag.jobs.nightly.settings import Settings

    settings = Settings.of(
        flags, accept=accept, as_of=as_of, state=state, shard=shard, keep=keep, junit=junit
    )
    return stages.nightly(settings, screen)


@task(
    matrix="The matrix, by its name or file. Default: the one that `nightly` ran last.",
    state="The folder that `nightly --state` was given. Default: nightly/ in the results folder.",
    only="Keep these cells: a name, a part of one, or a glob. May be repeated.",
    scenario="Keep these scenarios: a name or a glob. May be repeated.",
    last="Show only this many of the latest nights. Default: all.",
    out="Where to write the page. Default: history-MATRIX.html in the results folder.",
)
def history(
    screen: "Terminal",
    matrix: str = "",
    state: str = "",
    only: Repeated = (),
    scenario: Repeated = (),
    last: str = "",
    out: str = "",
) -> "Answer":
    """Show ratios and times over the nights, with causes and changes of packages and hosts."""
    from envlag.jobs.history import stages

    gc.disable()  # it would walk every point again and again, and the command ends soon
    atexit.register(gc.freeze)  # Python would collect once more as it exits
    return stages.history(state, matrix, only, scenario, last, out)


@task("matrix", "only", "env", "runtime", *PICKING, "refresh")
def lock(screen: "Terminal", flags: "Flags", save: bool = False) -> "Answer":
    """Resolve each cell to exact packages with hashes."""
    from envlag.jobs import steps

    return steps.lock(flags.cells(), flags.options(), screen, save)


@task("matrix", "only", "env", "runtime", *PICKING, "refresh")
def build(screen: "Terminal", flags: "Flags") -> "Answer":
    """Build each cell's image or folder, and check that it holds what was asked for."""
    from envlag.jobs import steps

    return steps.build(flags.cells(), flags.options(), screen)


@task("matrix", "only", "scenario", "command", "metric", "budget", "runtime", *PICKING, scenario=SCENARIOS)
def plan(screen: "Terminal", flags: "Flags") -> "Answer":
    """List a run's cells, downloads and launches, without doing any."""
    from envlag.jobs import steps

    return steps.plan(flags.chosen_matrix(), flags.options(), screen)


@task()
def report(screen: "Terminal", run: str = "") -> None:
    """Show a stored run, and write its report again."""
    from envlag.jobs import reopen

    gc.disable()  # it would walk every trial again and again, and the command ends soon
    screen.show(reopen.report(run))  # how the run ended is not how this command does


@task()
def list_(screen: "Terminal") -> "Answer":
    """List the bundled matrices, scenarios and threads, and what is stored."""
    from envlag.jobs import stored

    with screen.step("Listing the runs and measuring the cache", quiet=True):
        return stored.list_all()


@task()
def clean(screen: "Terminal", downloads: bool = False, runs: bool = False, dry_run: bool = False) -> "Answer":
    """Free disk: remove the images and folders that envlag built, and nothing else."""
    from envlag.jobs import stored

    return stored.clean(screen, downloads=downloads, runs=runs, dry=dry_run)
