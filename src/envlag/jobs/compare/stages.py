"""The main job: lock, build, measure, report. `compare` is the same with two cells."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

from envlag.jobs import results
from envlag.jobs.reports import Finished
from envlag.measure.opening import opened
from envlag.measure.options import Options
from envlag.measure.session import Session, Side, spent
from envlag.measure.standing import Standing
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Problem
from envlag.model.trial import Trial
from envlag.stats.interval import LogRatio
from envlag.stats.verdict import LARGE_GAP
from envlag.store.runs import RunFolder

_LOOKS_LARGE = 1.35
_FIRST_CALL = 6  # rounds for which a gap that looks large is the most urgent
_ALONE_ROUNDS = 3
_PRICES = (1, 3, 8, 64)
"""By urgency: what a scenario's seconds count for, with its next round. A cheap one never waits long."""
_FREE = 0.3  # of a scenario's even share of the budget, so that a cheap one ends before a dear one begins


def run(
    task: Literal["run", "compare"], subject: Matrix | RunFolder, options: Options, progress: Progress
) -> Finished:
    with opened(task, subject, options, progress) as session:
        with session.interruptible():
            session.preparation.build()
        cells = session.preparation.runnable()
        measure(session, cells)
        result = results.of_session(session, cells)
        return results.store(session, result.but(skipped=(*result.skipped, *_unbegun(session, cells))))


def measure(session: Session, cells: Mapping[str, Sequence[str]]) -> None:
    """`cells` maps each scenario to those that can run it."""

    def announce(sides: Sequence[Side]) -> None:
        scenario, launched = sides[0].code.name, {side.name for side in sides}
        standing = Standing(session.plan, scenario, cells[scenario], session.trials)
        for cell in filter(launched.__contains__, standing.candidates):
            if (comparison := standing.comparison(cell, session.plan.metric)) and comparison.verdict.final:
                session.progress.decided(comparison)

    session.rounds(partial(_wanted, session, cells), announce)


def _wanted(
    session: Session, cells: Mapping[str, Sequence[str]], trials: Sequence[Trial]
) -> Iterator[list[Side]]:
    """Large gaps are decided first, then ruled out, and what is left goes to telling near-equals apart."""
    rounds, free = [], _FREE * session.plan.budget / len(session.plan.matrix.scenarios)
    for position, scenario in enumerate(session.plan.matrix.scenarios):
        standing = Standing(session.plan, scenario.name, cells[scenario.name], trials)
        urgency, names = _most_urgent(standing)
        if names:
            sides = [session.side(name, scenario) for name in names]
            seconds = spent(standing.trials) * (1 + len(sides) / max(1, len(standing.trials)))
            rounds.append(((_PRICES[urgency] * max(0, seconds - free), position), sides))
    return (sides for _, sides in sorted(rounds, key=lambda each: each[0]))


def _most_urgent(standing: Standing) -> tuple[int, list[str]]:
    baseline = standing.baseline
    if baseline is None or baseline in standing.failed:
        return 0, []
    if len(standing.plan.matrix.cells) == 1:
        return 0, [baseline] if len(standing.samples[baseline]) < _ALONE_ROUNDS else []
    urgencies = {
        cell: urgency
        for cell in standing.candidates
        if cell not in standing.failed and (urgency := _urgency(standing, cell)) is not None
    }
    if not urgencies:
        # With every other cell gone, one launch still shows whether this one works.
        return 0, [] if standing.samples[baseline] else [baseline]
    least = min(urgencies.values())
    return least, [baseline, *(cell for cell, urgency in urgencies.items() if urgency == least)]


def _urgency(standing: Standing, cell: str) -> int | None:
    """Lower is sooner, and None is settled."""
    metric = standing.plan.metric
    pairs, verdict = standing.pairs(cell, metric), standing.verdict(cell, metric)
    if len(standing.paired(cell)) > len(pairs) or (verdict and verdict.final):
        return None
    if len(pairs) < 2:
        return 0
    if verdict and verdict.word == "same":
        return 3
    estimate = LogRatio.of(pairs)
    if abs(math.log(estimate.ratio)) >= math.log(_LOOKS_LARGE) and len(pairs) < _FIRST_CALL:
        return 0
    low, high = estimate.interval(0.1) or (0, math.inf)
    return 1 if high >= LARGE_GAP or low <= 1 / LARGE_GAP else 2


def _unbegun(session: Session, cells: Mapping[str, Sequence[str]]) -> Iterator[Problem]:
    begun = {trial.scenario for trial in session.trials}
    for name, able in cells.items():
        if able and name not in begun and not session.interrupted:
            yield Problem(name=name, reason="The budget was spent before it began.", scenario=name)
