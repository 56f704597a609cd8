"""Where a true cost lies, given a few launches and the noise seen so far.

A busy host only ever adds time, so noise is a narrow core plus slow spells. One low reading then
settles more than one high reading does, which is what saves launches over a t test.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, product
from operator import mul

TICK = 0.01
"""Log costs are counted in whole ticks, so densities are tables."""

BEYOND_SPELLS = 2.4
"""A ratio that no slow spell explains. Below it, two launches in one long spell can agree and mislead."""

_BELOW, _ABOVE = 150, 90  # ticks around the middle reading in which the true cost is sought
_FARTHEST = 250
_REACH = _FARTHEST + _BELOW
_REMEMBERED = 16  # older readings say little about a host that drifts, and would underflow
_WILD = 0.005  # the share of launches that may land anywhere

# (width of the core, share of launches in a slow spell), all equally likely before any launch.
_HOSTS = tuple(product((0.015, 0.03, 0.06, 0.12, 0.25), (0.02, 0.1, 0.3)))


def ticks(cost: float) -> int:
    return round(math.log(cost) / TICK)


class Level:
    """The posterior of one true log cost, in ticks."""

    def __init__(self, start: int, weights: Sequence[float]) -> None:
        self._start = start
        self._mass = _normalised(weights)
        self._cumulative = [0.0, *accumulate(self._mass)]
        self.likeliest = start + self._mass.index(max(self._mass))

    def below(self, tick: float) -> float:
        return self._cumulative[max(0, min(math.ceil(tick) - self._start, len(self._mass)))]

    def exceeds(self, other: "Level", ratio: float) -> float:
        """The probability that this cost is more than `ratio` times the other."""
        first = self._start - math.log(ratio) / TICK
        return sum(mass * other.below(first + at) for at, mass in enumerate(self._mass) if mass > 1e-7)

    def over(self, other: "Level") -> float:
        return math.exp((self.likeliest - other.likeliest) * TICK)

    def interval(self, other: "Level", confidence: float) -> tuple[float, float]:
        """Of this cost over the other. It always holds `over`."""
        best, tail = self.likeliest - other.likeliest, (1 - confidence) / 2
        steps = range(_BELOW + _ABOVE)
        up = bisect_left(
            steps, True, key=lambda n: self.exceeds(other, math.exp((best + n + 0.5) * TICK)) <= tail
        )
        down = bisect_left(
            steps, True, key=lambda n: other.exceeds(self, math.exp((n + 0.5 - best) * TICK)) <= tail
        )
        return math.exp((best - down) * TICK), math.exp((best + up) * TICK)

    @property
    def doubt(self) -> float:
        """The mean distance from the likeliest tick."""
        peak = self.likeliest - self._start
        return sum(mass * abs(at - peak) for at, mass in enumerate(self._mass))


class Noise:
    """What repeated launches of the same thing say about the host."""

    def __init__(self, repeats: Iterable[Sequence[int]]) -> None:
        fits = [_fits(tuple(group[-_REMEMBERED:])) for group in repeats if len(group) > 1]
        scores = [math.fsum(fit[host] for fit in fits) for host in range(len(_HOSTS))]
        best = max(scores)
        weights = _normalised([math.exp(score - best) for score in scores])
        self.width = sum(weight * width for weight, (width, _) in zip(weights, _HOSTS, strict=True))
        """Of the core, as a standard deviation of log cost."""
        # Averaging over hosts keeps the tails wide while the launches are too few to tell them apart.
        self._density = [0.0] * (2 * _REACH + 1)
        for weight, host in zip(weights, _HOSTS, strict=True):
            if weight > 1e-3:
                self._density = [a + weight * b for a, b in zip(self._density, _density(*host), strict=True)]

    def level(self, readings: Sequence[int]) -> Level:
        return Level(*_likelihood(self._density, readings[-_REMEMBERED:]))


@lru_cache(maxsize=1024)
def _fits(readings: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(math.log(sum(_likelihood(_density(*host), readings)[1])) for host in _HOSTS)


def _likelihood(density: Sequence[float], readings: Sequence[int]) -> tuple[int, list[float]]:
    """The lowest true cost considered, and the readings' likelihood at each tick from there."""
    middle = sorted(readings)[(len(readings) - 1) // 2]
    likelihood = [1.0] * (_BELOW + _ABOVE)
    for reading in readings:
        first = _FARTHEST - max(-_FARTHEST, min(reading - middle, _FARTHEST))
        likelihood = list(map(mul, likelihood, density[first : first + _BELOW + _ABOVE]))
    return middle - _BELOW, likelihood


@cache
def _density(width: float, spells: float) -> list[float]:
    """Of a reading's excess over the true cost, from `_REACH` ticks down to minus that."""
    excesses = [tick * TICK for tick in range(_REACH, -_REACH - 1, -1)]
    core = _normalised([math.exp(-((x / width) ** 2) / 2) for x in excesses])
    # A neighbour on the same core costs up to about 2x.
    spell = _normalised([(x > 0) * math.exp(-x) / (1 + math.exp((x - 0.75) / 0.08)) for x in excesses])
    wild = _normalised([math.exp(-abs(x) / (0.6 if x > 0 else 0.3)) for x in excesses])
    return [
        (1 - spells - _WILD) * a + spells * b + _WILD * c for a, b, c in zip(core, spell, wild, strict=True)
    ]


def _normalised(weights: Sequence[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]
