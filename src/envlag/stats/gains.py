"""The sequential rules of `advise`: whether one change helps, and when a winner is not worth more rounds."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, pvariance

from envlag.stats.interval import LogRatio
from envlag.stats.verdict import FEWEST_ROUNDS

LEAST_GAIN = 1.02
MOST_ROUNDS = 24
_LOOK_ERROR, _LOOK_SCORE = 0.1, 1.65  # 5% on one side, as an interval's error and as a normal score
_WORTH_ROUNDS = 0.05  # a smaller log gain that has not shown by now hardly will
_TRUST = 8  # how many rounds the search's estimate counts for, in the choice to go on
_GIVE_UP_ERROR = 0.2

Pairs = Sequence[tuple[float, float]]
"""The cost without a change and with it, one pair for each round and in order."""


def helps(pairs: Pairs, expected: float) -> bool | None:
    """True once the change is shown to gain over 2%, False once it is given up, None while it is open.

    `expected` is the log gain that the search saw. It buys more rounds, and is no evidence.
    The first look that decides is the answer, and later rounds are ignored.
    """
    for look in range(FEWEST_ROUNDS, len(pairs) + 1):
        withouts, costs = zip(*pairs[:look], strict=True)
        handicapped = [without / LEAST_GAIN for without in withouts]
        estimate = LogRatio.of(list(zip(handicapped, costs, strict=True)))
        interval = estimate.interval(_LOOK_ERROR)
        # Pairs see through a host that drifts, and ranks through its slow spells.
        if (interval and interval[1] < 1) or _rank_score(handicapped, costs) >= _LOOK_SCORE:
            return True
        gain = (look * (_floor(withouts) - _floor(costs)) + _TRUST * expected) / (look + _TRUST)
        if gain + estimate.error / 2 < _WORTH_ROUNDS or look == MOST_ROUNDS:
            return False
    return None


def is_hopeless(pairs: Pairs, margin: float) -> bool:
    """More rounds would hardly show a gain of over `margin`. Stopping early can only withhold advice."""
    interval = LogRatio.of(pairs).interval(_GIVE_UP_ERROR) if len(pairs) > FEWEST_ROUNDS else None
    return bool(interval and interval[0] > 1 / (1 + margin))


def _rank_score(withouts: Iterable[float], costs: Iterable[float]) -> float:
    """A rank test, in standard deviations from a draw. Quick launches weigh most, as none is so by luck."""
    ranked = sorted([*((cost, False) for cost in withouts), *((cost, True) for cost in costs)])
    size = len(ranked)
    weights = [(1 - (rank + 0.5) / size) ** 2 for rank in range(size)]
    won = fmean(weight for weight, (_, changed) in zip(weights, ranked, strict=True) if changed)
    return (won - fmean(weights)) / math.sqrt(pvariance(weights) / (size - 1))


def _floor(costs: Sequence[float]) -> float:
    """The mean log cost of the quickest third, which slow spells leave alone."""
    return fmean(map(math.log, sorted(costs)[: math.ceil(len(costs) / 3)]))
