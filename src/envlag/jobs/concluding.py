"""From a run's trials to its result, on disk and in a report."""

import time
from collections.abc import Iterator, Mapping, Sequence

from envlag.differences import captures
from envlag.differences.changes import Side, differences, unasked
from envlag.jobs import observing
from envlag.jobs.reports import Finished, rendered
from envlag.jobs.repro.claims import judged
from envlag.measure.opening import OpenRun
from envlag.measure.standing import Standing
from envlag.model.lock import Lock
from envlag.model.run import Plan, Problem, Result
from envlag.model.trial import Trial
from envlag.store.runs import RunFolder


def conclude(
    plan: Plan, locks: Mapping[str, Lock], cells: Mapping[str, Sequence[str]], trials: Sequence[Trial]
) -> Result:
    """What the trials alone say. `cells` maps each scenario to those that could run it."""
    standings = [Standing(plan, name, names, trials) for name, names in cells.items()]
    # A thread's rounds pair the cells that its claims name, and have no one baseline.
    against_baseline = [] if plan.thread else standings
    compared = [
        comparison
        for standing in against_baseline
        for metric in (plan.metric, *standing.other_metrics())
        for cell in standing.candidates
        if (comparison := standing.comparison(cell, metric))
    ]
    sides = {
        cell.name: Side(cell.environment, locks[cell.name])
        for cell in plan.matrix.cells
        if cell.name in locks
    }
    baseline = sides.pop(plan.matrix.cells[0].name, None)
    others = sides.items() if baseline else ()
    return Result(
        comparisons=tuple(comparison for comparison in compared if comparison.metric == plan.metric),
        also_compared=tuple(comparison for comparison in compared if comparison.metric != plan.metric),
        differences={name: differences(baseline, side) for name, side in others if baseline},
        also_changed={
            name: found
            for name, side in others
            if baseline and plan.task == "run" and (found := unasked(baseline, side))
        },
        failed=tuple(_failure(trial) for standing in standings for trial in standing.failed.values()),
        notices=(
            *_stand_ins(plan, against_baseline),
            *_other_blas(locks, trials),
            *captures.notices(plan.matrix.cells),
        ),
        findings=observing.in_trials(trials),
    )


def finish(opened: OpenRun, result: Result, complete: bool) -> Finished:
    preparation = opened.preparation
    result = result.model_copy(
        update={
            "complete": complete,
            "findings": (*observing.in_environments(preparation.ready if complete else {}), *result.findings),
            "seconds": time.monotonic() - opened.clock_start,
            "skipped": (*preparation.skipped, *result.skipped),
            "failed": (*preparation.failed, *result.failed),
            "notices": (*preparation.runtimes.notices, *result.notices),
        }
    )
    result = judged(opened.plan.thread, opened.launcher.trials, result)
    result = _advised(opened.plan, opened.folder, opened.launcher.trials, result)
    opened.folder.write_result(result)
    return rendered(opened.folder, result)


def render_again(folder: RunFolder) -> Finished:
    """A run that was killed outright has trials and no result."""
    if not (result := folder.result()):
        plan, trials = folder.plan(), folder.trials()
        locks = folder.locks(plan)
        own = [trial for trial in trials if trial.cell in locks]
        launched = {(trial.scenario, trial.cell) for trial in own}
        cells = {
            scenario.name: [cell for cell in locks if (scenario.name, cell) in launched]
            for scenario in plan.matrix.scenarios
        }
        partial = {"complete": False, "seconds": sum(trial.elapsed for trial in trials)}
        result = judged(plan.thread, own, conclude(plan, locks, cells, own).model_copy(update=partial))
        result = _advised(plan, folder, trials, result)
    return rendered(folder, result)


def _advised(plan: Plan, folder: RunFolder, trials: Sequence[Trial], result: Result) -> Result:
    if plan.task != "advise":
        return result
    from envlag.jobs.advise.advising import advised  # it loads numpy

    return advised(plan, folder, trials, result)


def _failure(trial: Trial) -> Problem:
    first, _, tail = trial.outcome.reason.partition("\n")
    return Problem(
        name=f"{trial.scenario} in {trial.cell}",
        reason=f"{first} Log: trials/{trial.number:04}.log\n{tail}".rstrip(),
        cell=trial.cell,
        scenario=trial.scenario,
    )


def _stand_ins(plan: Plan, standings: Sequence[Standing]) -> Iterator[str]:
    asked = plan.matrix.cells[0].name
    for standing in standings:
        if standing.candidates and standing.baseline != asked:
            yield f"{asked} did not run {standing.scenario}, so {standing.baseline} is the baseline there."


def _other_blas(locks: Mapping[str, Lock], trials: Sequence[Trial]) -> list[str]:
    found = (
        f"In {trial.scenario}, numpy in {trial.cell} called {process.blas}, not {expected}:"
        " a library that was loaded first took its calls."
        for trial in trials
        if trial.cell in locks and (expected := locks[trial.cell].blas)
        for process in trial.outcome.processes
        if process.blas != expected
    )
    return list(dict.fromkeys(found))
