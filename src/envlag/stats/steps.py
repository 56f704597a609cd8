"""Lasting steps in the costs of one thing, measured night after night on one host."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray

SHORTEST = 3
"""Nights that a level must last. Fewer are a busy spell."""
SMALLEST = 1.1
NEAR = 2
"""Nights by which a step may be misplaced."""
_ERROR, _ERROR_WHERE_EXPECTED = 1e-4, 1e-2
"""A history holds hundreds of series, but few nights on which the host is known to have changed."""
_LEAST_NOISE = 0.005


class Plateau(NamedTuple):
    start: int
    end: int
    cost: float
    """The median of `costs[start:end]`."""


def levels(costs: Sequence[float], expected: Sequence[int] = ()) -> list[Plateau]:
    """One level, and one more for each step. Costs are above zero. The host changed at `expected`."""
    edges = [0, len(costs)]
    if len(costs) >= 2 * SHORTEST and max(costs) / min(costs) >= SMALLEST:
        edges = _edges(costs, expected)
    return [Plateau(start, end, median(costs[start:end])) for start, end in pairwise(edges) if end]


def _edges(costs: Sequence[float], expected: Sequence[int]) -> list[int]:
    """Steps are proposed as if noise were normal and independent. A host's is neither, so each is tested."""
    import numpy
    from scipy.special import stdtrit

    logs, nights = numpy.log(costs), len(costs)
    logs -= logs.mean()
    jumps = numpy.sort(numpy.diff(logs) ** 2)
    # The largest jumps may be the steps themselves.
    variance = max(jumps[: -1 - nights // 100].mean() / 2, _LEAST_NOISE**2)
    sums = numpy.concatenate([[0], logs.cumsum()])
    edges = [0, *_proposed(sums, 0, nights, 6 * variance * math.log(nights)), nights]
    for n in range(1, len(edges) - 1):  # an early cut was placed without knowing of the later ones
        edges[n] = _best_cut(sums, edges[n - 1], edges[n + 1])[1]
    while len(edges) > 2:
        parts, sizes = numpy.split(logs, edges[1:-1]), numpy.diff(edges)
        means = numpy.add.reduceat(logs, edges[:-1]) / sizes
        rest, freedom = logs - numpy.repeat(means, sizes), nights - len(parts)
        squares = max(rest @ rest, freedom * _LEAST_NOISE**2)
        # Slow spells that span nights make neighbours alike, so that they count for less.
        alike = min(max(rest[1:] @ rest[:-1] / squares, 0), 0.9)
        noise = squares / freedom * (1 + alike) / (1 - alike)
        errors = numpy.sqrt(noise * (1 / sizes[1:] + 1 / sizes[:-1]))
        # A mean follows one wild night, and a median jumps where slow nights are about half of all.
        gaps = numpy.minimum(abs(numpy.diff(means)), abs(numpy.diff([median(p.tolist()) for p in parts])))
        near = [any(abs(edge - night) <= NEAR for night in expected) for edge in edges[1:-1]]
        # Each was the best of all starts and ends.
        needed = -stdtrit(freedom, numpy.where(near, _ERROR_WHERE_EXPECTED, _ERROR) / nights**2)
        scores = numpy.where(gaps >= math.log(SMALLEST), gaps / errors / needed, gaps - 1)
        if scores.min() >= 1:
            break
        del edges[1 + int(scores.argmin())]
    return edges


def _proposed(sums: "NDArray[float64]", start: int, end: int, price: float) -> list[int]:
    """Binary segmentation, from running sums. A cut must take more than `price` off the squared error."""
    if end - start < 2 * SHORTEST:
        return []
    gain, cut = _best_cut(sums, start, end)
    if gain <= price:
        # A level that comes and goes hardly shows in one cut, and takes two.
        gain, cut = _best_spell(sums, start, end)
        if gain <= 2 * price:
            return []
    return [*_proposed(sums, start, cut, price), cut, *_proposed(sums, cut, end, price)]


def _best_cut(sums: "NDArray[float64]", start: int, end: int) -> tuple[float, int]:
    """What it takes off the squared error, and where it is."""
    import numpy

    nights, sizes = end - start, numpy.arange(SHORTEST, end - start - SHORTEST + 1)
    excess = sums[start + sizes] - sums[start] - sizes * (sums[end] - sums[start]) / nights
    gains = excess**2 * nights / (sizes * (nights - sizes))
    return float(gains.max()), start + SHORTEST + int(gains.argmax())


def _best_spell(sums: "NDArray[float64]", start: int, end: int) -> tuple[float, int]:
    """The same for a stretch in the middle, and where it starts. Lengths grow by a third."""
    nights, inner = end - start, sums[start + SHORTEST : end - SHORTEST + 1]
    mean, size, best = (sums[end] - sums[start]) / nights, SHORTEST, (0.0, start)
    while size < len(inner):
        excess = abs(inner[size:] - inner[:-size] - size * mean)
        at = int(excess.argmax())
        best = max(best, (float(excess[at] ** 2 * nights / (size * (nights - size))), start + SHORTEST + at))
        size += size // 3
    return best
