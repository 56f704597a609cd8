"""`report`: a stored run as its job's answer again, with its reports written anew."""

from envlag.jobs.advise.answer import AdviseAnswer
from envlag.jobs.answer import Answer
from envlag.jobs.compare.answer import ClusterAnswer, CompareAnswer, RunAnswer
from envlag.jobs.repro.answer import ReproAnswer
from envlag.jobs.results import render_again
from envlag.jobs.why.answer import WhyAnswer
from envlag.model.errors import BadInput
from envlag.store.night_folders import NightFolder, all_nights
from envlag.store.runs import results_folder
from envlag.store.spread import SpreadFolder, every_run, open_run


def report(run: str) -> Answer:
    """Of the latest run or night, where none is named."""
    if night := NightFolder.find(run) if run else _latest_night():
        from envlag.jobs.nightly.stages import reported

        return reported(night.night(), night, night.plan())
    if not run and not every_run():
        raise BadInput(
            f"There is no run in {results_folder()}.", "Pass `--run DIR`, or start one with `envlag run`."
        )
    folder = open_run(run) if run else every_run()[-1]
    if isinstance(folder, SpreadFolder):
        from envlag.jobs.compare.cluster import gathered

        found = gathered(folder)
        return ClusterAnswer.of_parts(found.whole, found.parts)
    finished = render_again(folder)
    plan, result = finished.run.plan, finished.run.result
    if plan.thread:
        return ReproAnswer.of(finished)
    if result.advice:
        return AdviseAnswer.of(finished)
    if result.explanation:
        return WhyAnswer.of(finished)
    return (CompareAnswer if plan.task == "compare" else RunAnswer).of(finished)


def _latest_night() -> NightFolder | None:
    """Unless a run began after it."""
    if not (nights := all_nights()):
        return None
    runs = every_run()
    return None if runs and runs[-1].plan().started > nights[-1].plan().started else nights[-1]
