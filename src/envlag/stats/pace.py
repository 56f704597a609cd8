"""What the steps within launches say: how noisy a round is, and where an unfinished launch is heading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, Self

from envlag.model.trial import Splits
from envlag.stats.verdict import StepErrors

_FEWEST_STEPS, _SHORTEST, _WORTH_SAVING = 3, 0.5, 1.0  # steps, seconds and seconds
_FEWEST_STRETCHES = 6
_LEAST_GAP, _MOST_OF_THE_GAP, _NEAR = 1.5, 0.9, 0.2


class Pace(NamedTuple):
    cost: float
    splits: Splits
    is_wall_time: bool
    """Start-up counts towards the cost."""

    @classmethod
    def mean(cls, paces: Sequence["Pace"]) -> "Pace":
        splits = {mark: fmean(each.splits[mark] for each in paces) for mark in paces[0].splits}
        return cls(fmean(each.cost for each in paces), splits, paces[0].is_wall_time)

    def shares(self) -> list[float]:
        """Of its cost, for each stretch from one mark to the next."""
        ends = [0, *self.splits.values(), self.cost] if self.is_wall_time else list(self.splits.values())
        return [(end - start) / (ends[-1] - ends[0]) for start, end in pairwise(ends)]


Rounds = Sequence[tuple[Pace, Pace]]


def _marks(rounds: Rounds) -> int:
    """How many are known of each launch, or 0 unless all passed the same ones."""
    marks = {tuple(pace.splits) for pair in rounds for pace in pair}
    return len(marks.pop()) if len(marks) == 1 else 0


def step_errors(rounds: Rounds) -> StepErrors:
    """A stretch in which one side is slower in every round is no noise, so each is set beside its repeats."""
    errors, gaps = {}, []
    for count, (one, other) in enumerate(rounds, 1):
        if (stretches := _marks(rounds[:count]) - 1) < _FEWEST_STRETCHES:
            break
        gaps.append([b - a for a, b in zip(one.shares(), other.shares(), strict=True)])
        if count > 1:
            spread = sum(map(_variance, zip(*gaps, strict=True)))
            errors[count] = math.sqrt(spread * stretches / (stretches - 1))
    return errors


def _variance(values: Sequence[float]) -> float:
    """That of `statistics` works in fractions, which is a hundred times slower."""
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


@dataclass(frozen=True)
class Race:
    """How a fast and a slow side got on, mark by mark."""

    fast: Pace
    slow: Pace

    @classmethod
    def of(cls, rounds: Rounds) -> Self | None:
        return cls(*map(Pace.mean, zip(*rounds, strict=True))) if _marks(rounds) > _FEWEST_STEPS else None

    @property
    def marks(self) -> list[int]:
        return sorted(self.fast.splits)

    def projected(self, splits: Splits) -> float | None:
        """The cost of a launch that has got this far, if it plainly keeps pace with one of the sides.

        Only once the sides themselves have shown their gap, or a late slowdown would be missed.
        """
        mark = max(splits)
        own, fast, slow = (each[mark] - each[1] for each in (splits, self.fast.splits, self.slow.splits))
        if mark <= _FEWEST_STEPS or own < _SHORTEST or min(fast, slow) <= 0:
            return None
        if slow / fast < max(_LEAST_GAP, (self.slow.cost / self.fast.cost) ** _MOST_OF_THE_GAP):
            return None
        for side, pace in ((self.fast, own / fast), (self.slow, own / slow)):
            to_go = side.splits[self.marks[-1]] - side.splits[mark]
            if abs(math.log(pace)) <= _NEAR * math.log(slow / fast) and to_go >= _WORTH_SAVING:
                if side.is_wall_time:
                    return splits[mark] + (side.cost - side.splits[mark]) * pace
                return side.cost * pace
        return None
