"""The bodies of the tasks that measure."""

import gc
from collections.abc import Callable

from invoke.exceptions import Exit

from envlag.cli import advice, answers, documents, flags, reproductions, spread, step_summary
from envlag.cli.terminal import FAIL_ON_MET, FAILED, INTERRUPTED, Terminal
from envlag.config.matrices import load_matrix
from envlag.config.scenarios import ScriptFlags, apply_flags, scenario_from_flags
from envlag.config.selection import select
from envlag.jobs.concluding import render_again
from envlag.jobs.reports import Finished
from envlag.measure.opening import Options, two_sides
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.run import Result
from envlag.model.verdict import Word
from envlag.store import bundled
from envlag.store.runs import RunFolder, results_folder
from envlag.store.spread import SpreadFolder, every_run, open_run


def chosen_matrix(
    name: str,
    only: list[str],
    scenarios: list[str],
    script: ScriptFlags,
    metric: str,
    trust_paste: bool = False,
) -> Matrix:
    matrix = select(load_matrix(name or bundled.DEFAULT_MATRIX, trust_paste=trust_paste), only)
    own = {scenario.name: scenario for scenario in matrix.scenarios}
    chosen = [
        apply_flags(own[text], script, metric) if text in own else scenario_from_flags(text, script, metric)
        for text in dict.fromkeys(scenarios or ([""] if script.module else own))
    ]
    if len({scenario.name for scenario in chosen}) < len(chosen):
        raise BadInput(
            "Two of the scenarios have the same name.", "List them in a matrix file, each with a `name`."
        )
    return matrix.model_copy(update={"scenarios": tuple(chosen)})


def chosen_sides(
    sides: dict[str, str], scenario: str, script: ScriptFlags, options: Options, trust_paste: bool = False
) -> Matrix:
    """`sides` maps the two flags to what they were given."""
    flags.required(**sides)
    (first, one), (second, other) = sides.items()
    chosen = scenario_from_flags(scenario, script, options.metric)
    return two_sides((one, other), (first, second), chosen, trust_paste)


def subject(
    resume: str,
    options: Options,
    typed: dict[str, object],
    chosen: Callable[[], Matrix],
    described: bool,
    on_cluster: bool = False,
) -> Matrix | RunFolder:
    """`described` is whether any flag that `chosen` reads was given."""
    if not resume:
        return chosen()
    folder = flags.resumed(resume, options, typed, chosen if described else None)
    if isinstance(folder, SpreadFolder) and not on_cluster:
        raise BadInput(f"{resume} was run on a cluster.", "Use `envlag run --cluster ADDRESS --resume`.")
    if on_cluster and not isinstance(folder, SpreadFolder):
        raise BadInput(f"{resume} was run on one host.", "Leave out `--cluster`, or start a new run.")
    return folder


def show(screen: Terminal, finished: Finished) -> None:
    if finished.run.plan.thread:
        reproductions.show(screen, finished)
    elif finished.run.result.advice:
        advice.show(screen, finished)
    elif finished.run.result.explanation:
        answers.show_causes(screen, finished)
        screen.emit(documents.of_why(finished))
    else:
        answers.show_run(screen, finished)
        screen.emit(documents.of_run(finished))


def end(screen: Terminal, finished: Finished, failing: set[Word]) -> None:
    show(screen, finished)
    step_summary.append_report(finished.folder, screen)
    _exit(finished.run.result, failing)


def run_on_cluster(
    screen: Terminal, address: str, subject: Matrix | RunFolder, options: Options, failing: set[Word]
) -> None:
    from envlag.jobs.compare import cluster as spreading

    assert isinstance(subject, Matrix | SpreadFolder)
    gathered = spreading.run_on(address, subject, options, screen)
    spread.show(screen, gathered.whole, gathered.parts, address)
    step_summary.append_report(gathered.whole.folder, screen)
    _exit(gathered.whole.run.result, failing)


def _exit(result: Result, failing: set[Word]) -> None:
    if not result.complete:
        raise Exit(code=INTERRUPTED)
    if result.failed:
        raise Exit(code=FAILED)
    if any(comparison.verdict.word in failing for comparison in result.comparisons):
        raise Exit(code=FAIL_ON_MET)


def report(screen: Terminal, run: str) -> None:
    if not run and not every_run():
        raise BadInput(
            f"There is no run in {results_folder()}.", "Pass `--run DIR`, or start one with `envlag run`."
        )
    gc.disable()  # it would walk every trial again and again, and the command ends soon
    folder = open_run(run) if run else every_run()[-1]
    if isinstance(folder, SpreadFolder):
        from envlag.jobs.compare import cluster as spreading

        gathered = spreading.gathered(folder)
        spread.show(screen, gathered.whole, gathered.parts)
    else:
        show(screen, render_again(folder))
