"""The main job: lock, build, measure, report. `compare` is the same with two cells."""

from collections.abc import Iterator
from typing import Literal

from envlag.jobs.concluding import conclude, finish
from envlag.jobs.reports import Finished
from envlag.measure.opening import OpenRun, Options, opened
from envlag.measure.rounds import Rounds
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Problem
from envlag.store.runs import RunFolder


def run(
    task: Literal["run", "compare"], subject: Matrix | RunFolder, options: Options, progress: Progress
) -> Finished:
    with opened(task, subject, options, progress) as current:
        plan, preparation, launcher = current.plan, current.preparation, current.launcher
        complete = False
        try:
            preparation.build()
            Rounds(plan, preparation.ready, _cells(current), launcher, progress).measure()
            complete = True
        except KeyboardInterrupt:
            progress.say("Interrupted. Every finished trial is kept.")
        result = conclude(plan, preparation.locks, _cells(current), launcher.trials)
        unbegun = tuple(_unbegun(current)) if complete else ()
        return finish(current, result.model_copy(update={"skipped": unbegun}), complete)


def _cells(current: OpenRun) -> dict[str, list[str]]:
    return {
        scenario.name: current.preparation.cells_for(scenario) for scenario in current.plan.matrix.scenarios
    }


def _unbegun(current: OpenRun) -> Iterator[Problem]:
    begun = {trial.scenario for trial in current.launcher.trials}
    for name, cells in _cells(current).items():
        if cells and name not in begun:
            reason = "The budget was spent before it began. Continue with `--resume` and a larger `--budget`."
            yield Problem(name=name, reason=reason, scenario=name)
