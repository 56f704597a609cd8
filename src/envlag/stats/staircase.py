"""Where cost steps up along a chain of ever larger mixes: a hidden Markov model over a grid of costs."""

import math
from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import NamedTuple

from envlag.stats.noise import Level, ticks

LEAST_STEP = 1.07
_LEAST_SHARE = 1 / 8  # of the chain's whole rise in log cost
_GRID = 24
_OTHER_MOVES = 0.15  # a small step or one down, against a step up: a difference may also speed things up


class Rise(NamedTuple):
    chance: float
    """That cost steps up between two neighbouring mixes."""
    height: float
    """The expected step in grid cells, counting no step as zero."""


def rises(levels: Sequence[Level], expected: Sequence[float]) -> list[Rise]:
    """One for each pair of neighbours. `expected` is the number of steps there, before any launch."""
    span = max(levels[-1].likeliest - levels[0].likeliest, 0)
    peaks = [level.likeliest for level in levels]
    cell = max(2, span / _GRID, (max(peaks) - min(peaks)) / (3 * _GRID))
    least = max(1, round(max(ticks(LEAST_STEP), span * _LEAST_SHARE) / cell))
    size = round((max(peaks) - min(peaks)) / cell) + 7
    grid = [min(peaks) + (at - 4) * cell for at in range(size)]
    # Cells overlap, so that two equal costs near an edge do not look like a step.
    seen = [[level.below(at + cell) - level.below(at - cell) + 1e-9 for at in grid] for level in levels]
    moves = [min(1 - math.exp(-steps), 0.8) for steps in expected]

    forward = _filtered(seen, moves, least)
    mirrored = _filtered([row[::-1] for row in reversed(seen)], moves[::-1], least)
    backward = [row[::-1] for row in reversed(mirrored)]

    found = []
    for before, after, move in zip(forward[:-1], backward[1:], moves, strict=True):
        total = sum(map(mul, _advanced(before, move, least), after))
        lower = _lower(before, least)
        moment = _lower([mass * at for at, mass in enumerate(before)], least)
        chance = sum(map(mul, lower, after))
        height = sum(after[at] * (at * lower[at] - moment[at]) for at in range(size))
        found.append(Rise(chance * move / size / total, height * move / size / total))
    return found


def _filtered(seen: Sequence[Sequence[float]], moves: Sequence[float], least: int) -> list[list[float]]:
    """For each mix, the distribution of its cost given the mixes up to it."""
    rows: list[list[float]] = []
    for at, evidence in enumerate(seen):
        row = list(map(mul, _advanced(rows[-1], moves[at - 1], least), evidence)) if rows else evidence
        total = sum(row)
        rows.append([mass / total for mass in row])
    return rows


def _advanced(row: Sequence[float], move: float, least: int) -> list[float]:
    return [
        (1 - move) * mass + move / len(row) * (lower + _OTHER_MOVES * (1 - lower))
        for mass, lower in zip(row, _lower(row, least), strict=True)
    ]


def _lower(row: Sequence[float], least: int) -> list[float]:
    """For each cell, the sum over the cells a whole step or more below it."""
    return ([0.0] * least + list(accumulate(row)))[: len(row)]
