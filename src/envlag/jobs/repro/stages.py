"""A forum thread's claims: lock, build, measure until each has a status, report."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from envlag.jobs.concluding import conclude, finish
from envlag.jobs.reports import Finished
from envlag.jobs.repro.schedule import next_round
from envlag.measure.opening import OpenRun, Options, opened
from envlag.measure.preparing import Preparation
from envlag.measure.rounds import Rounds
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Problem
from envlag.model.thread import Thread
from envlag.store import bundled
from envlag.store.runs import RunFolder


def repro(subject: Matrix | RunFolder, options: Options, progress: Progress) -> Finished:
    """A new run's thread is in `options`."""
    with opened("repro", subject, replace(options, script_flags=False), progress) as current:
        plan, preparation, launcher = current.plan, current.preparation, current.launcher
        complete = False
        assert plan.thread
        preparation.skipped += _without_input(plan.thread)
        preparation.matrix = _worth_building(plan.thread, preparation)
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


def _without_input(thread: Thread) -> list[Problem]:
    pairs = dict.fromkeys((each.scenario, cell) for each in thread.experiments for cell in each.cells)
    return [
        Problem(name=f"{scenario} in {cell}", reason=reason, cell=cell, scenario=scenario)
        for scenario, cell in pairs
        if (reason := thread.unmet(scenario))
    ]


def _worth_building(thread: Thread, preparation: Preparation) -> Matrix:
    """Without the cells that are only held against one that cannot run here."""
    wanted = {
        cell
        for each in thread.experiments
        if not thread.unmet(each.scenario) and preparation.locks.keys() >= set(each.cells)
        for cell in each.cells
    }
    matrix = preparation.matrix
    return matrix.model_copy(update={"cells": tuple(cell for cell in matrix.cells if cell.name in wanted)})


def _cells(current: OpenRun) -> dict[str, list[str]]:
    matrix = current.plan.matrix
    return {
        each.name: [cell for cell in current.preparation.cells_for(each) if matrix.pairs_up(each.name, cell)]
        for each in matrix.scenarios
    }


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
