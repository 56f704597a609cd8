"""Every launch of one hunt, what they say about each mix, and which mixes run at all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from envlag.model.trial import Purpose
from envlag.stats.causes import lies_above
from envlag.stats.gap import Pairs
from envlag.stats.noise import BEYOND_SPELLS, Level, Noise, ticks

Mix = frozenset[str]
"""The keys taken from the slow side: none is the fast side, and all is the slow one."""

LaunchMix = Callable[[Mix, Purpose], float | None]
"""One fresh trial's positive cost, or None where the mix does not install or run. May raise OutOfBudget."""

SideBySide = Callable[[Mix, Mix], float | None]
"""The second mix's cost over the first's, from launches that meet the same noise. None where they cannot."""

FAST = Mix()

_MOST_LAUNCHES = 400
_MOST_REPEATS = 8
_UNLIKELY = 0.15


class Reading(NamedTuple):
    mix: Mix
    purpose: Purpose
    cost: float | None


class StoppedRunning(Exception):
    """A mix that ran before no longer does."""


class Exhausted(Exception):
    """So many launches have not settled it that more are unlikely to."""


class Ledger:
    def __init__(
        self, launch: LaunchMix, everything: Mix, pairs: Pairs, side_by_side: SideBySide | None = None
    ) -> None:
        self.everything = everything
        self.path: list[Reading] = []
        self.readings: dict[Mix, list[int]] = defaultdict(list)
        for fast, slow in pairs:
            self.readings[FAST].append(ticks(fast))
            self.readings[everything].append(ticks(slow))
        self._launch, self._side_by_side = launch, side_by_side
        self._ratios: dict[tuple[Mix, Mix], list[float]] = defaultdict(list)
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
        self.path.append(Reading(mix=mix, purpose=purpose, cost=cost))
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
            if not _UNLIKELY < chance < 0.95 or len(self.readings[scarcer]) >= _MOST_REPEATS:
                return chance > 0.5
            self.sample(scarcer)
        return False

    def is_apart(self, mix: Mix, base: Mix, ratio: float) -> bool:
        """As `exceeds`. Drift mimics a small gap, so the two are launched side by side if they can be."""
        if mix == base or self.level(mix).exceeds(self.level(base), ratio) <= _UNLIKELY:
            return False
        ratios = self._ratios[mix, base]
        while self._side_by_side and self.ratio(mix, base) < BEYOND_SPELLS:
            if ratios and (answer := lies_above(ratios, ratio)) is not None:
                return answer
            if found := self._side_by_side(base, mix):
                ratios.append(found)
            else:
                self._side_by_side = None
        return self.exceeds(mix, base, ratio)


class Launchable:
    """Which mixes can be launched, and the nearest one that runs when a mix does not."""

    def __init__(
        self, ranked: Sequence[str], requires: Mapping[str, frozenset[str]], runs: Callable[[Mix], bool]
    ) -> None:
        self.everything = Mix(ranked)
        self.runs = runs
        self._requires = {key: requires.get(key, Mix()) & self.everything - {key} for key in ranked}
        # A key requires more than anything that it requires does, so this puts it after all of those.
        depth = {key: (len(self._requires[key]), rank) for rank, key in enumerate(ranked)}
        groups = (sorted(self._requires[key] | {key}, key=depth.__getitem__) for key in ranked)
        self._order = list(dict.fromkeys(key for group in groups for key in group))

    def ordered(self, keys: Mix) -> list[str]:
        """Likeliest first, except that a key follows what it requires."""
        return [key for key in self._order if key in keys]

    def closure(self, keys: Iterable[str]) -> Mix:
        return Mix().union(*(self._requires[key] | {key} for key in keys))

    def without(self, mix: Mix, keys: Iterable[str]) -> Mix:
        """Less these keys, and less whatever requires them."""
        gone = Mix(keys)
        return Mix(key for key in mix - gone if not self._requires[key] & gone)

    def widened(self, mix: Mix, ceiling: Mix) -> Mix:
        """A mix that runs, with few keys added from `ceiling`, which is known to run."""
        while mix != ceiling and not self.runs(mix):
            ceiling, key = self._first_to_run(mix, self.ordered(ceiling - mix))
            mix |= self.closure([key])
        return mix

    def narrowed(self, mix: Mix, floor: Mix) -> Mix:
        """A mix that runs, with few keys dropped and none from `floor`, which is known to run."""
        while mix != floor and not self.runs(mix):
            floor, key = self._first_to_run(mix, self.ordered(mix - floor)[::-1])
            mix = self.without(mix, [key])
        return mix

    def between(self, low: Mix, wanted: Mix, high: Mix) -> Mix | None:
        """A mix that runs and lies strictly between two that do: `wanted`, or one close to it."""
        if (mix := self.widened(wanted, high)) != high or (mix := self.narrowed(wanted, low)) != low:
            return mix
        other_half = low | self.closure(high - wanted)
        return other_half if other_half != high and self.runs(other_half) else None

    def _first_to_run(self, broken: Mix, flips: Sequence[str]) -> tuple[Mix, str]:
        """Bisects for the flip that mends a mix, given that all of them together do."""
        fails, works = 0, len(flips)
        while works - fails > 1:
            middle = (fails + works) // 2
            if self.runs(broken ^ Mix(flips[:middle])):
                works = middle
            else:
                fails = middle
        return broken ^ Mix(flips[:works]), flips[works - 1]
