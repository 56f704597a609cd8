"""Which mixes can be launched, and the nearest one that runs when a mix does not."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from envlag.jobs.why.search.answers import Mix


class Mixes:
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
