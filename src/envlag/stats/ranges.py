"""The sequential rule that says whether a figure lies in a range that was stated beforehand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from envlag.stats.interval import LogRatio, t_quantile

# A look is wrong only if its interval misses on the side of the range's edge, which happens 1% of the time.
# Five looks keep that under 5% even for a figure that sits on the edge.
LOOKS = (3, 4, 5, 7, 10)
CONFIDENCE = 0.98


@dataclass(frozen=True)
class InRange:
    value: float
    interval: tuple[float, float] | None
    rounds: int
    inside: bool | None
    """None while the interval crosses an edge, and before the first look."""

    @property
    def final(self) -> bool:
        return self.inside is not None or self.rounds >= LOOKS[-1]


def place(samples: Sequence[float], low: float | None, high: float | None, *, ratios: bool) -> InRange:
    """`samples` holds one figure per round, in order. The first look that decides is the answer."""
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    for look in LOOKS:
        seen = samples[:look]
        value, interval = _estimate(seen, ratios)
        if interval and len(seen) == look:
            inside = low <= interval[0] and interval[1] <= high
            if inside or interval[1] < low or interval[0] > high:
                return InRange(value, interval, look, inside)
        if len(samples) <= look:
            break
    return InRange(value, interval, len(seen), None)


def _estimate(samples: Sequence[float], ratios: bool) -> tuple[float, tuple[float, float] | None]:
    rounds, first = len(samples), samples[0]
    # Through a mean or a logarithm, a steady 5 comes out a hair off, and would miss `at_least: 5`.
    if len(set(samples)) == 1:
        return first, (first, first) if rounds > 1 else None
    if ratios:
        estimate = LogRatio.of([(1, ratio) for ratio in samples])
        return estimate.ratio, estimate.interval(1 - CONFIDENCE)
    mean = fmean(samples)
    half = t_quantile(rounds - 1, (1 - CONFIDENCE) / 2) * stdev(samples) / math.sqrt(rounds)
    return mean, (mean - half, mean + half)
