"""The rule that places one release nearer the fast cost or the slow one."""

from typing import Literal, NamedTuple

from envlag.stats.noise import BEYOND_SPELLS, Level, ticks

Speed = Literal["fast", "slow", "unknown"]

_LIKELY = 0.75  # enough to bisect on: the verification catches a wrong turn
_SURE = 0.998
_MOST_LAUNCHES = 12
_MIDDLE = 0.1  # of the log gap, on each side of halfway, where a release is neither fast nor slow


class Span(NamedTuple):
    """The two costs, in ticks."""

    fast: int
    slow: int

    def speed(self, level: Level, launches: int, *, sure: bool) -> Speed:
        low, high = self._middle
        if low <= level.likeliest <= high:
            return "unknown"
        below, needed = level.below((low + high) / 2), _SURE if sure else _LIKELY
        if below >= needed and (launches >= 2 or not sure):
            return "fast"
        enough = 2 if self.slow - self.fast >= ticks(BEYOND_SPELLS) else 4
        return "slow" if 1 - below >= needed and (launches >= enough or not sure) else "unknown"

    def is_hopeless(self, level: Level, launches: int) -> bool:
        """Whether it lies halfway, or varies too much to place."""
        if launches < 3 or self.speed(level, launches, sure=True) != "unknown":
            return False
        low, high = self._middle
        return launches >= _MOST_LAUNCHES or level.below(high) - level.below(low) > 0.95

    @property
    def _middle(self) -> tuple[float, float]:
        halfway, reach = (self.fast + self.slow) / 2, _MIDDLE * abs(self.slow - self.fast)
        return halfway - reach, halfway + reach
