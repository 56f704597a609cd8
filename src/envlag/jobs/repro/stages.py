"""A forum thread's claims: lock, build, measure until each has a status, report."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from envlag.jobs import results
from envlag.jobs.reports import Finished
from envlag.jobs.repro.claims import judged, weigh
from envlag.measure.opening import opened
from envlag.measure.options import Options
from envlag.measure.preparation import Preparation
from envlag.measure.session import Session, Side
from envlag.measure.standing import Standing
from envlag.model.errors import BadInput, BaseMissing
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Problem
from envlag.model.thread import Thread
from envlag.model.trial import Trial
from envlag.store import bundled
from envlag.store.runs import RunFolder


def repro(subject: Matrix | RunFolder, options: Options, progress: Progress) -> Finished:
    """A new run's thread is in `options`."""
    with opened("repro", subject, replace(options, script_flags=False), progress) as session:
        thread, preparation = session.plan.thread, session.preparation
        assert thread
        preparation.skipped += _without_input(thread)
        preparation.matrix = _worth_building(thread, preparation)
        with session.interruptible():
            preparation.build(skipping=(BaseMissing,))
        cells = preparation.runnable()
        session.rounds(partial(wanted, session, cells))
        return results.store(session, judged(thread, session.trials, results.of_session(session, cells)))


def wanted(
    session: Session, cells: Mapping[str, Sequence[str]], trials: Sequence[Trial]
) -> Iterator[list[Side]]:
    """The cells of the claims that are still open. One launch serves every claim that names its cell.

    Scenarios take turns, so that a short budget leaves each claim a figure.
    """
    plan = session.plan
    assert plan.thread
    standings = [
        (each, Standing(plan, each.name, cells[each.name], trials)) for each in plan.matrix.scenarios
    ]
    for scenario, standing in sorted(standings, key=lambda each: each[1].last_round):
        usable = set(standing.cells) - standing.failed.keys()
        names = dict.fromkeys(
            cell
            for claim in plan.thread.claims
            if (experiment := claim.experiment)
            and experiment.scenario == scenario.name
            and usable.issuperset(experiment.cells)
            and not weigh(claim, standing.trials).final
            for cell in experiment.cells
        )
        if names:
            yield [session.side(name, scenario) for name in names]


def _without_input(thread: Thread) -> list[Problem]:
    pairs = dict.fromkeys((each.scenario, cell) for each in thread.experiments for cell in each.cells)
    return [
        Problem(name=f"{scenario} in {cell}", reason=reason, cell=cell, scenario=scenario)
        for scenario, cell in pairs
        if (reason := thread.unmet(scenario))
    ]


def _worth_building(thread: Thread, preparation: Preparation) -> Matrix:
    """Without the cells that are only held against one that cannot run here."""
    needed = {
        cell
        for each in thread.experiments
        if not thread.unmet(each.scenario) and preparation.locks.keys() >= set(each.cells)
        for cell in each.cells
    }
    matrix = preparation.matrix
    return matrix.but(cells=tuple(cell for cell in matrix.cells if cell.name in needed))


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
