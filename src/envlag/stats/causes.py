"""The rules that confirm a cause on fresh trials, and say how much of the gap is left without it."""

import math
from collections.abc import Sequence

from envlag.model.verdict import Verdict
from envlag.stats.noise import BEYOND_SPELLS, Level, Noise
from envlag.stats.staircase import LEAST_STEP
from envlag.stats.verdict import direction, within

FEWEST_ROUNDS, MOST_ROUNDS = 2, 16
CONFIDENCE = 0.95
"""Of the intervals beside a cause."""

_NOT_INNOCENT = 0.998  # a wrong cause is the worst outcome
_LIKELY = 0.9  # an error here only misjudges how much the true causes explain
_REFUTED = 0.05
_NO_EFFECT = 1.03
_WORD_CONFIDENCE = 0.99
_PLAIN, _MOST_SIDE_BY_SIDE = 0.12, 3  # about twice the noise of one round in turns, and rounds


def matters(without: Level, holding: Level, rounds: int) -> bool | None:
    """Whether the mix that holds a difference costs more than the same without it. None while open."""
    early = rounds <= FEWEST_ROUNDS
    if rounds >= FEWEST_ROUNDS and holding.exceeds(without, _NO_EFFECT) >= _NOT_INNOCENT:
        return None if early and holding.over(without) < BEYOND_SPELLS else True
    return False if not early and holding.exceeds(without, LEAST_STEP) < _REFUTED else None


def costs_over(base: Level, mix: Level, ratio: float, rounds: int) -> bool | None:
    """Whether a mix costs more than `ratio` times its base. None while open."""
    chance = mix.exceeds(base, ratio)
    if rounds >= FEWEST_ROUNDS and chance >= _LIKELY:
        return True
    return False if rounds > FEWEST_ROUNDS and chance < _REFUTED else None


def lies_above(ratios: Sequence[float], threshold: float) -> bool | None:
    """Of two mixes that were launched side by side, so that little noise is left. None while open."""
    excess = math.fsum(math.log(ratio / threshold) for ratio in ratios)
    is_plain = abs(excess) > _PLAIN * math.sqrt(len(ratios))
    return excess > 0 if is_plain or len(ratios) >= _MOST_SIDE_BY_SIDE else None


def remainder(noise: Noise, fast: Sequence[int], fixed: Sequence[int], margin: float) -> Verdict:
    """The slow side with the causes undone against the fast side, from their readings in the same rounds."""
    base, level = noise.level(fast), noise.level(fixed)
    ratio, strict = level.over(base), level.interval(base, _WORD_CONFIDENCE)
    return Verdict(
        word=direction(ratio, strict, margin) or ("same" if within(strict, margin) else "inconclusive"),
        ratio=ratio,
        interval=level.interval(base, CONFIDENCE),
        confidence=CONFIDENCE,
        rounds=len(fixed),
        final=True,
    )


def explained(gap: Verdict, left: Verdict | None) -> tuple[float, tuple[float, float]]:
    """The share of the gap that undoing the causes removes, and its interval.

    Where nothing is left it is all of the gap, however roughly the gap's size is known.
    """
    if not left:
        return 1.0, (1.0, 1.0)

    def share(whole: float, rest: float) -> float:
        return min(max(1 - (rest - 1) / max(whole - 1, 1e-9), 0.0), 1.0)

    whole, rest = gap.interval or (gap.ratio, gap.ratio), left.interval or (left.ratio, left.ratio)
    return share(gap.ratio, left.ratio), (share(whole[0], rest[1]), share(whole[1], rest[0]))


def is_as_fast(base: Level, mix: Level, ratio: float, rounds: int) -> bool | None:
    """Whether a mix costs less than `ratio` times its base, surely enough to advise it. None while open."""
    chance = mix.exceeds(base, ratio)
    return None if rounds < FEWEST_ROUNDS or _REFUTED / 2 < chance < 1 - _REFUTED / 2 else chance < 0.5
