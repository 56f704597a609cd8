"""Every launch of one hunt, and what they say about each mix."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from envlag.jobs.why.search.answers import Launch, Mix, Step
from envlag.jobs.why.search.noise import Level, Noise, ticks
from envlag.model.trial import Purpose

FAST = Mix()

_MOST_LAUNCHES = 400
_MOST_REPEATS = 8


class StoppedRunning(Exception):
    """A mix that ran before no longer does."""


class Exhausted(Exception):
    """So many launches have not settled it that more are unlikely to."""


class Ledger:
    def __init__(self, launch: Launch, everything: Mix, pairs: Sequence[tuple[float, float]]) -> None:
        self.everything = everything
        self.path: list[Step] = []
        self.readings: dict[Mix, list[int]] = defaultdict(list)
        for fast, slow in pairs:
            self.readings[FAST].append(ticks(fast))
            self.readings[everything].append(ticks(slow))
        self._launch = launch
        self._runs = {FAST: True, everything: True}
        self._forgotten: list[list[int]] = []
        self._noise: Noise | None = None
        self._levels: dict[Mix, Level] = {}

    def runs(self, mix: Mix) -> bool:
        if mix not in self._runs:
            self._runs[mix] = self._try(mix, "search") is not None
        return self._runs[mix]

    def sample(self, mix: Mix, purpose: Purpose = "search") -> int:
        """One more reading of a mix that has run. Its install works, so a failure gets a second try."""
        for _ in range(2 if self._runs[mix] else 0):
            if (reading := self._try(mix, purpose)) is not None:
                return reading
        self._runs[mix] = False
        self.forget([mix])
        raise StoppedRunning

    def _try(self, mix: Mix, purpose: Purpose) -> int | None:
        if len(self.path) >= _MOST_LAUNCHES:
            raise Exhausted
        cost = self._launch(mix, purpose)
        self.path.append(Step(mix=mix, purpose=purpose, cost=cost))
        if cost is None:
            return None
        self.readings[mix].append(ticks(cost))
        if len(self.readings[mix]) > 1:
            self._noise = None
            self._levels.clear()
        return ticks(cost)

    def forget(self, mixes: Iterable[Mix]) -> None:
        """Drops readings that misled. They still count as evidence of how noisy the host is."""
        self._forgotten += [self.readings.pop(mix, []) for mix in list(mixes)]
        self._levels.clear()

    def has_moved(self, mix: Mix, ratio: float) -> bool:
        """Whether fresh launches all miss what is known of a mix by this ratio, as when the host changes."""
        known = self.level(mix).likeliest
        return all(abs(self.sample(mix) - known) > ticks(ratio) for _ in range(4))

    @property
    def noise(self) -> Noise:
        self._noise = self._noise or Noise([*self._forgotten, *self.readings.values()])
        return self._noise

    def level(self, mix: Mix) -> Level:
        if not self.readings.get(mix):
            self.sample(mix)
        if mix not in self._levels:
            self._levels[mix] = self.noise.level(self.readings[mix])
        return self._levels[mix]

    def ratio(self, mix: Mix, base: Mix = FAST) -> float:
        return self.level(mix).over(self.level(base))

    def exceeds(self, mix: Mix, base: Mix, ratio: float) -> bool:
        """Launches until it is fairly clear whether `mix` costs over `ratio` times `base`. No proof."""
        while mix != base:
            chance = self.level(mix).exceeds(self.level(base), ratio)
            scarcer = min(mix, base, key=lambda side: len(self.readings[side]))
            if not 0.15 < chance < 0.95 or len(self.readings[scarcer]) >= _MOST_REPEATS:
                return chance > 0.5
            self.sample(scarcer)
        return False
