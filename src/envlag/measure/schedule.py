"""Which round to launch next. Pure, so that a resumed run carries on as the first would have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from statistics import mean

from envlag.measure.launcher import spent
from envlag.measure.standing import Standing
from envlag.stats.interval import LogRatio

_LARGE_GAP = 1.5
_LOOKS_LARGE = 1.35
_FIRST_CALL = 6  # rounds for which a gap that looks large goes before scenarios not yet begun
_ALONE_ROUNDS = 3


@dataclass(frozen=True)
class Round:
    scenario: str
    number: int
    cells: tuple[str, ...]
    """In the order of launch."""


def next_round(standings: Sequence[Standing], left: float) -> Round | None:
    """Large gaps are decided first, then ruled out, and what is left goes to telling near-equals apart."""
    options = []
    for position, standing in enumerate(standings):
        urgency, cells = _most_urgent(standing)
        if cells and _affordable(standing, cells, left):
            options.append(((urgency, spent(standing.trials) if urgency else 0, position), standing, cells))
    if not options:
        return None
    _, standing, cells = min(options, key=lambda option: option[0])
    return shuffled(standing, cells)


def rest_of_round(standing: Standing, before: Standing) -> Round:
    """What an interruption left of the last round. `before` is the standing without that round."""
    whole = shuffled(before, _most_urgent(before)[1])
    done = {trial.cell for trial in standing.trials if trial.round == whole.number} | standing.failed.keys()
    return Round(whole.scenario, whole.number, tuple(cell for cell in whole.cells if cell not in done))


def shuffled(standing: Standing, cells: Sequence[str]) -> Round:
    number = standing.last_round + 1
    random = Random(f"{standing.plan.seed} {standing.scenario} {number}")
    return Round(standing.scenario, number, tuple(random.sample(cells, len(cells))))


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
    estimate = LogRatio.of(pairs)
    if abs(math.log(estimate.ratio)) >= math.log(_LOOKS_LARGE) and len(pairs) < _FIRST_CALL:
        return 0
    low, high = estimate.interval(0.1) or (0, math.inf)
    return 1 if high >= _LARGE_GAP or low <= 1 / _LARGE_GAP else 2


def _affordable(standing: Standing, cells: Sequence[str], left: float) -> bool:
    """What has begun gets a second round whatever it costs, since one round gives no interval."""
    if any(len(standing.paired(cell)) == 1 for cell in cells[1:]):
        return True
    times = ([trial.elapsed for trial in standing.samples[cell].values()] for cell in cells)
    return left > sum(mean(elapsed) for elapsed in times if elapsed)
