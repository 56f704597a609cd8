"""How often `history` finds a step in a host's times, and how often it invents one, on simulated nights."""

import itertools
import statistics
from collections.abc import Callable, Iterator
from random import Random

from benchmarks import machines
from benchmarks.rows import Row
from envlag.stats.steps import levels

TRIES = 1000
Nights = Callable[[Random, int], list[float]]


def apart(random: Random, nights: int) -> list[float]:
    """Each night is the median of three launches, from its own place in the recording."""
    return [statistics.median(itertools.islice(machines.recorded(random), 3)) for _ in range(nights)]


def in_spells(random: Random, nights: int) -> list[float]:
    """Each night is one launch of the recording, in order, so that slow spells last for nights."""
    return list(itertools.islice(machines.recorded(random), nights))


def heavy_tailed(random: Random, nights: int) -> list[float]:
    return list(itertools.islice(machines.heavy_tailed(random), nights))


def invented(noise: Nights, nights: int, tries: int = TRIES) -> float:
    random = Random(0)
    return sum(len(levels(noise(random, nights))) > 1 for _ in range(tries)) / tries


def found(noise: Nights, gap: float, before: int, after: int, expected: bool, tries: int = TRIES) -> float:
    """As the only step, and within two nights of its place."""
    random, right = Random(0), 0
    for _ in range(tries):
        costs = [cost * (gap if i >= before else 1) for i, cost in enumerate(noise(random, before + after))]
        _, *steps = levels(costs, [before] * expected)
        right += len(steps) == 1 and abs(steps[0].start - before) <= 2
    return right / tries


def measure() -> Iterator[Row]:
    for noise in (apart, in_spells, heavy_tailed):
        shares = ", ".join(f"{invented(noise, nights):.1%} of {nights}" for nights in (10, 30, 100, 1000))
        yield Row(f"histories with a false step, {noise.__name__.replace('_', ' ')}", shares, "", None)
    for gap, expected in itertools.product((1.25, 1.5, 2), (False, True)):
        shares = ", ".join(f"{found(apart, gap, 60, n, expected):.1%} after {n}" for n in (3, 7, 14, 60))
        where = " at a recorded change of the host" * expected
        yield Row(f"{gap}x step{where} after 60 nights, found", shares, "", None)


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
