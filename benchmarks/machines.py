"""Simulated machines: noise, and costs with planted causes. Tests use them too."""

import csv
import itertools
import math
import statistics
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from random import Random

Noise = Callable[[Random], Iterator[float]]
"""Makes the factors by which successive launches miss their true cost."""


@cache
def _recording() -> tuple[float, ...]:
    with (Path(__file__).parent / "noise" / "same-code-300-launches.csv").open() as file:
        seconds = [float(row["work_s"]) for row in csv.DictReader(file)]
    median = statistics.median(seconds)
    return tuple(value / median for value in seconds)


def recorded(random: Random) -> Iterator[float]:
    """Real launches from a random start and in order, which keeps their slow spells."""
    launches = _recording()
    return itertools.islice(itertools.cycle(launches), random.randrange(len(launches)), None)


def normal(random: Random) -> Iterator[float]:
    while True:
        yield math.exp(random.gauss(0, 0.1))


def duet(random: Random) -> Iterator[float]:
    """What is left of the noise where two sides share a core."""
    while True:
        yield math.exp(random.gauss(0, 0.02))


def heavy_tailed(random: Random) -> Iterator[float]:
    """Student's t with three degrees of freedom."""
    while True:
        yield math.exp(0.07 * random.gauss(0, 1) / math.sqrt(random.gammavariate(1.5, 2) / 3))


def drifting(random: Random) -> Iterator[float]:
    """A host that gains or loses 1% a launch and wanders besides, with 5% of jitter on top."""
    level, trend = 0.0, random.choice((-0.01, 0.01))
    while True:
        level += trend + random.gauss(0, 0.02)
        yield math.exp(level + random.gauss(0, 0.05))


def quiet(random: Random) -> Iterator[float]:
    """Like peak memory."""
    while True:
        yield math.exp(random.gauss(0, 0.002))


def silent(random: Random) -> Iterator[float]:
    return itertools.repeat(1.0)


def rounds(noise: Noise, random: Random, slowdown: Callable[[], float]) -> Iterator[tuple[float, float]]:
    """Baseline and candidate costs, launched in shuffled order."""
    factors = noise(random)
    while True:
        baseline, candidate = next(factors), next(factors)
        if random.random() < 0.5:
            baseline, candidate = candidate, baseline
        yield baseline, candidate * slowdown()
