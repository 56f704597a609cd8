"""Student's t intervals for a mean of log ratios."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

# Two noisy rounds give a half-width in the hundreds. Past a millionfold it only says "unknown".
_WIDEST = math.log(1e6)
_LARGEST_EXPONENT = 700.0
_BORROWED = 4


@lru_cache(maxsize=4096)
def t_quantile(freedom: int, tail: float) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    from scipy.special import stdtrit  # it loads numpy, which the host does not need to start up

    return -float(stdtrit(freedom, tail))


@dataclass(frozen=True)
class LogRatio:
    """The geometric mean of candidate over baseline, and how well it is known."""

    mean: float
    error: float
    """The standard error. Infinite after one round."""
    rounds: int
    borrowed: int = 0
    """Degrees of freedom that come from elsewhere than the rounds."""

    @classmethod
    def of(cls, pairs: Sequence[tuple[float, float]]) -> "LogRatio":
        if not pairs or not all(0 < cost < math.inf for pair in pairs for cost in pair):
            raise ValueError("a ratio needs at least one round, and costs that are positive and finite")
        logs = [math.log(candidate) - math.log(baseline) for baseline, candidate in pairs]
        rounds = len(logs)
        mean = math.fsum(logs) / rounds
        if rounds == 1:
            return cls(mean, math.inf, rounds)
        variance = math.fsum((value - mean) ** 2 for value in logs) / (rounds - 1)
        return cls(mean, math.sqrt(variance / rounds), rounds)

    @property
    def ratio(self) -> float:
        return _finite_exp(self.mean)

    def expecting(self, deviation: float) -> "LogRatio":
        """As if a few more rounds had varied by this much. With two or three, that weighs more than they."""
        seen = (self.rounds - 1) * self.rounds * self.error**2
        variance = (seen + _BORROWED * deviation**2) / (self.rounds - 1 + _BORROWED)
        return replace(self, error=math.sqrt(variance / self.rounds), borrowed=_BORROWED)

    def interval(self, error_rate: float) -> tuple[float, float] | None:
        """Of the ratio, missing it with probability `error_rate`, both sides counted."""
        if self.rounds == 1:
            return None
        half = min(t_quantile(self.rounds - 1 + self.borrowed, error_rate / 2) * self.error, _WIDEST)
        return _finite_exp(self.mean - half), _finite_exp(self.mean + half)


def _finite_exp(exponent: float) -> float:
    return math.exp(max(-_LARGEST_EXPONENT, min(exponent, _LARGEST_EXPONENT)))
