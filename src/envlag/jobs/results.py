"""From a run's trials to its stored result."""

import filecmp
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from envlag import findings
from envlag.config import sides
from envlag.config.projects import NO_PACKAGE
from envlag.differences import captures
from envlag.differences.kinds import differences, unasked
from envlag.differences.slots import Locked
from envlag.findings import facts
from envlag.jobs.reports import Finished, rendered
from envlag.locking import cpu_builds
from envlag.measure.session import Session
from envlag.measure.standing import Standing
from envlag.model.errors import EnvlagError
from envlag.model.finding import Finding
from envlag.model.lock import Lock
from envlag.model.run import Plan, Problem, Result
from envlag.model.trial import Outcome, Trial
from envlag.render.sentences import listed
from envlag.runtimes import probes
from envlag.runtimes.trials import Ready
from envlag.store.runs import RunFolder


def of_trials(
    plan: Plan, locks: Mapping[str, Lock], cells: Mapping[str, Sequence[str]], trials: Sequence[Trial]
) -> Result:
    """What the trials alone say. `cells` maps each scenario to those that could run it."""
    standings = [Standing(plan, name, names, trials) for name, names in cells.items()]
    trials = [trial for standing in standings for trial in standing.trials]
    # A thread's rounds pair the cells that its claims name, and have no one baseline.
    against_baseline = [] if plan.thread else standings
    compared = [
        comparison
        for standing in against_baseline
        for metric in (plan.metric, *standing.other_metrics())
        for cell in standing.candidates
        if (comparison := standing.comparison(cell, metric))
    ]
    unequal = (standing.unequal(cell) for standing in against_baseline for cell in standing.candidates)
    sides = {cell.name: Locked.of(cell, locks[cell.name]) for cell in plan.matrix.cells if cell.name in locks}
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
        failed=tuple(failure(trial) for standing in standings for trial in standing.failed.values()),
        unequal=tuple(filter(None, unequal)),
        notices=(
            *_stand_ins(plan, against_baseline),
            *_methods(plan, standings),
            *_other_blas(locks, trials),
            *captures.notices(plan.matrix.cells),
            *dict.fromkeys(note for lock in locks.values() for note in cpu_builds.said(lock)),
            *_without_own_code(plan),
        ),
        findings=_found_in_trials(trials),
    )


def _not_installed(plan: Plan) -> Iterator[str]:
    if paths := sides.passed_over(plan.matrix.cells):
        yield (
            f"With `--env` no commit is installed, so their changes to {listed(paths)} may have had no"
            " effect. Leave it out to build each commit."
        )


def _without_own_code(plan: Plan) -> Iterator[str]:
    """`same` would otherwise seem to speak of two checkouts' code."""
    cells = [cell for cell in plan.matrix.cells if not cell.revision]
    if names := [c.name for c in cells if c.environment.paste and NO_PACKAGE in c.environment.paste.warnings]:
        yield f"Of {listed(names)} only the dependencies count: there is no package to install."


def _from_the_working_folder(plan: Plan, locks: Mapping[str, Lock]) -> Iterator[str]:
    """Code in which the sides differ, though all of them run the one copy that the user stands in."""
    if all(cell.revision for cell in plan.matrix.cells):
        return
    projects = {Path(text.partition("[")[0]) for cell in plan.matrix.cells for text in cell.environment.pip}
    editable = {(each.name, each.content) for lock in locks.values() for each in lock.pypi if each.content}
    for scenario in plan.matrix.scenarios:
        if scenario.script:
            script = scenario.folder / scenario.script
            own = os.path.relpath(script, scenario.root)
            copies = (folder / own for folder in projects if folder.is_absolute())
            if any(copy.is_file() and not filecmp.cmp(copy, script, shallow=False) for copy in copies):
                yield (
                    f"Every side ran the working folder's {own}, so how the projects' own copies differ was"
                    " not measured. With `--module`, each runs its own."
                )
        first = (scenario.folder / scenario.script).parent if scenario.script else scenario.root
        for name, copies_of_it in sorted(Counter(name for name, _ in editable).items()):
            if copies_of_it > 1 and (first / name.replace("-", "_") / "__init__.py").is_file():
                yield (
                    f"The sides differ in {name}, but Python may have imported the working folder's copy on"
                    " all of them. To compare their own, run this from another folder."
                )


def of_session(session: Session, cells: Mapping[str, Sequence[str]]) -> Result:
    """The same, with what locking, building and a probe of each environment showed."""
    preparation = session.preparation
    result = of_trials(session.plan, preparation.locks, cells, session.trials)
    probed: tuple[Finding, ...] = ()
    with session.interruptible(), session.progress.step("Looking for hints in each environment", quiet=True):
        probed = () if session.interrupted else _found_in_environments(preparation.ready)
    return result.but(
        complete=not session.interrupted,
        out_of_budget=session.out_of_budget and not session.interrupted,
        findings=(*probed, *result.findings),
        skipped=(*preparation.skipped, *result.skipped),
        failed=(*preparation.failed, *result.failed),
        notices=(
            *preparation.runtimes.notices,
            *result.notices,
            *_from_the_working_folder(session.plan, preparation.locks),
            *_not_installed(session.plan),
        ),
    )


def store(session: Session, result: Result) -> Finished:
    result = result.but(seconds=session.seconds)
    session.folder.write_result(result)
    with session.progress.step("Writing the report", quiet=True):
        return rendered(session.folder, result)


def render_again(folder: RunFolder) -> Finished:
    """A run that was killed outright has trials and no result."""
    if result := folder.result():
        return rendered(folder, result)
    plan, trials = folder.plan(), folder.trials()
    locks, launched = folder.locks(plan), {(trial.scenario, trial.cell) for trial in trials}
    cells = {s.name: [cell for cell in locks if (s.name, cell) in launched] for s in plan.matrix.scenarios}
    result = of_trials(plan, locks, cells, trials).but(complete=False, seconds=sum(t.elapsed for t in trials))
    if plan.thread:
        from envlag.jobs.repro.claims import judged

        result = judged(plan.thread, trials, result)
    if plan.task == "advise":
        from envlag.jobs.advise.stages import advised  # it loads numpy

        result = advised(plan, folder, trials, result)
    return rendered(folder, result)


def failure(trial: Trial) -> Problem:
    first, _, tail = trial.outcome.reason.partition("\n")
    return Problem(
        name=f"{trial.scenario} in {trial.cell}",
        reason=f"{first} Log: trials/{trial.number:04}.log\n{tail}".rstrip(),
        cell=trial.cell,
        scenario=trial.scenario,
    )


def _methods(plan: Plan, standings: Sequence[Standing]) -> Iterator[str]:
    for standing in standings:
        last = next((trial for trial in reversed(standing.trials) if trial.round), None)
        if last and last.method == "duet":
            yield f"In {last.scenario} the sides shared one core. Waiting for it was not counted."
        elif last and last.method == "turns":
            marks = f"lines that match `{last.mark.removeprefix('(?i)')}`" if last.mark else "its phases"
            yield f"In {last.scenario} the sides took turns, at {marks}."
        elif last and plan.method not in (None, "whole"):
            yield f"`--method {plan.method}` could not be used in {last.scenario}, so launches were whole."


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


def _found_in_environments(ready: Mapping[str, Ready]) -> tuple[Finding, ...]:
    seen: list[tuple[str, str | None, Finding]] = []
    for cell, each in ready.items():
        with suppress(EnvlagError):  # the measuring is done, and hints are not worth losing its result for
            found = findings.of_environment(facts.observed(probes.remembered(each)))
            seen += [(cell, None, finding) for finding in found]
    return findings.merged(seen)


def _found_in_trials(trials: Sequence[Trial]) -> tuple[Finding, ...]:
    samples: dict[tuple[str, str], list[Outcome]] = {}
    for trial in trials:
        if trial.purpose == "sample" and trial.outcome.ending == "done":
            samples.setdefault((trial.cell, trial.scenario), []).append(trial.outcome)
    return findings.merged(
        (cell, scenario, finding)
        for (cell, scenario), outcomes in sorted(samples.items())
        for finding in findings.of_trials(outcomes)
    )
