"""A forum thread's claims: lock, build, measure until each has a status, report."""

import re
import shutil
from pathlib import Path

from envlag.measure.claim_schedule import next_round
from envlag.measure.rounds import Rounds
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.store import bundled
from envlag.store.runs import RunFolder
from envlag.workflows.concluding import Finished, conclude, finish
from envlag.workflows.opening import OpenRun, Options, opened


def repro(subject: Matrix | RunFolder, options: Options, progress: Progress) -> Finished:
    """A new run's thread is in `options`."""
    with opened("repro", subject, options, progress) as current:
        plan, preparation, launcher = current.plan, current.preparation, current.launcher
        complete = False
        try:
            preparation.build()
            cells = _cells(current)
            rounds = Rounds(plan, preparation.ready, cells, launcher, progress)
            while upcoming := next_round(plan, cells, launcher.trials, launcher.left):
                rounds.launch(upcoming)
            complete = True
        except KeyboardInterrupt:
            progress.say("Interrupted. Every finished trial is kept.")
        return finish(current, conclude(plan, preparation.locks, _cells(current), launcher.trials), complete)


def _cells(current: OpenRun) -> dict[str, list[str]]:
    return {each.name: current.preparation.cells_for(each) for each in current.plan.matrix.scenarios}


def new_thread(text: str) -> Path:
    """A plain name goes beside the other threads where the current folder has them."""
    folder = Path(text).expanduser()
    if re.fullmatch(r"\w[\w.-]*", text) and Path("scenarios/threads").is_dir():
        folder = "scenarios/threads" / folder
    try:
        shutil.copytree(bundled.NEW_THREAD, folder, ignore=shutil.ignore_patterns("__pycache__"))
    except FileExistsError as error:
        raise BadInput(f"{folder} exists already.", "Give another name.") from error
    except OSError as error:
        raise BadInput(
            f"Cannot make {folder}: {error.strerror}.", "Give a path that you can write."
        ) from error
    return folder.absolute()
