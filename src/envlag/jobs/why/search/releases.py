"""The release of a package at which it became slow, and whether another release is fast."""

from collections.abc import Callable, Sequence
from itertools import groupby
from math import ceil, log2
from random import Random
from typing import NamedTuple

from envlag.model.errors import OutOfBudget
from envlag.stats import causes
from envlag.stats.noise import Noise, ticks
from envlag.stats.releases import Span, Speed

LaunchRelease = Callable[[str], float | None]
"""One fresh trial's cost with a release, or None where it does not install or run."""

_MOST_SKIPPED = 16
_MOST_ROUNDS = 4
_MOST_OF_ONE = 6  # launches, to place a single release
_TO_VERIFY = 3  # launches, kept for making sure of a bracket


class Boundary(NamedTuple):
    last_fast: str
    first_slow: str
    unusable: tuple[str, ...]
    """Releases between the two that do not install or run."""
    exact: bool
    """False where usable releases may lie between the two: the bracket is sure, but wider."""
    path: tuple[tuple[str, float | None], ...]
    """Every launch, as (release, cost)."""


def most_launches(releases: int) -> int:
    """Of a bisection. The cause is known by then, so the release is worth only so much."""
    return ceil(log2(releases)) + 18


def first_slow(
    launch: LaunchRelease, releases: Sequence[str], fast_cost: float, slow_cost: float, *, seed: int
) -> Boundary:
    """Bisects releases that run from a fast one to a slow one. Cut short, it gives the bracket so far."""
    scale = _Scale(launch, fast_cost, slow_cost, most_launches(len(releases)))
    ends = releases[0], releases[-1]
    # The given costs were measured, so they count as one launch of each end.
    scale.readings |= {ends[0]: [ticks(fast_cost)], ends[1]: [ticks(slow_cost)]}
    random = Random(seed)
    try:
        verified = _bisect(scale, releases, random) or (
            scale.recalibrate(*ends) and _bisect(scale, releases, random)
        )
    except OutOfBudget:
        verified = False
    low, high = _bracket([scale.speed(release, sure=True) for release in releases])
    if not verified and (scale.speed(ends[0]) == "slow" or scale.speed(ends[1]) == "fast"):
        low, high = 0, len(releases) - 1
    inside = releases[low + 1 : high]
    unusable = tuple(release for release in inside if release in scale.unusable)
    return Boundary(
        last_fast=releases[low],
        first_slow=releases[high],
        unusable=unusable,
        exact=verified and len(unusable) == len(inside),
        path=tuple(scale.path),
    )


def speed_of(launch: LaunchRelease, release: str, fast_cost: float, slow_cost: float, *, seed: int) -> Speed:
    """`unknown` where it does not run, lies halfway, or the budget ends. One release needs no shuffle."""
    scale = _Scale(launch, fast_cost, slow_cost, _MOST_OF_ONE)
    try:
        while not scale.settled(release):
            scale.sample(release)
    except OutOfBudget:
        return "unknown"
    return scale.speed(release, sure=True)


def as_fast(
    launch: LaunchRelease, release: str, fast: str, ratio: float, *, seed: int
) -> tuple[bool | None, float]:
    """Whether a release costs under `ratio` times the fast one, where that was settled, and how many times.

    Speed may change in several steps, so one on the fast side of the middle need not be fast.
    """
    readings: dict[str, list[int]] = {fast: [], release: []}
    random, answer, times = Random(seed), None, 1.0
    while answer is None and len(readings[fast]) < _MOST_ROUNDS:
        for each in random.sample([fast, release], 2):
            if (cost := launch(each)) is None:
                return None, times
            readings[each].append(ticks(cost))
        base, level = map(Noise(readings.values()).level, readings.values())
        answer, times = causes.is_as_fast(base, level, ratio, len(readings[fast])), level.over(base)
    return answer, times


class _Scale:
    """Places releases between the fast cost and the slow one."""

    def __init__(self, launch: LaunchRelease, fast_cost: float, slow_cost: float, most: int) -> None:
        self.left = most
        """Launches. One more ends the search as a spent budget does, but the run is not out of budget."""
        self.path: list[tuple[str, float | None]] = []
        self.readings: dict[str, list[int]] = {}
        self.unusable: set[str] = set()
        self._launch = launch
        self._span = Span(ticks(fast_cost), ticks(slow_cost))
        self._noise = Noise([])

    def sample(self, release: str) -> None:
        # A release that has run installs, so its failure gets a second try.
        for _ in range(2 if release in self.readings else 1):
            if not self.left:
                raise OutOfBudget
            cost, self.left = self._launch(release), self.left - 1
            self.path.append((release, cost))
            if cost is not None:
                self.readings.setdefault(release, []).append(ticks(cost))
                self._noise = Noise(self.readings.values())
                return
        self.unusable.add(release)

    def speed(self, release: str, *, sure: bool = False) -> Speed:
        if release in self.unusable or not self.readings.get(release):
            return "unknown"
        readings = self.readings[release]
        return self._span.speed(self._noise.level(readings), len(readings), sure=sure)

    def settled(self, release: str) -> bool:
        return self.given_up(release) or self.speed(release, sure=True) != "unknown"

    def given_up(self, release: str) -> bool:
        """Whether it is unusable, lies halfway, or varies too much to place."""
        if release in self.unusable:
            return True
        readings = self.readings.get(release, ())
        return bool(readings) and self._span.is_hopeless(self._noise.level(readings), len(readings))

    def recalibrate(self, fast: str, slow: str) -> bool:
        """Starts over from fresh launches of the ends, since the host's speed may have changed."""
        if self.unusable & {fast, slow}:
            return False
        self.readings = {fast: [], slow: []}
        for release in (fast, slow) * 3:
            self.sample(release)
            if release in self.unusable:
                return False
        low, high = (self._noise.level(self.readings[release]) for release in (fast, slow))
        self._span = Span(low.likeliest, high.likeliest)
        return high.exceeds(low, 1.05) > 0.9


def _bisect(scale: _Scale, releases: Sequence[str], random: Random) -> bool:
    """False where an end is not what it was said to be.

    The bracket is worked out anew after each launch, so a reading that misled is simply outvoted.
    """
    while True:
        skipped = {at for at, release in enumerate(releases) if scale.given_up(release)}
        speeds = ["unknown" if at in skipped else scale.speed(name) for at, name in enumerate(releases)]
        low, high = _bracket(speeds)
        inside = range(low + 1, high)
        # Past one release that runs and lies halfway, no pair of neighbours will hold the whole step.
        gradual = any(at in skipped and releases[at] not in scale.unusable for at in inside)
        hopeless = gradual or len(skipped.intersection(inside)) >= _MOST_SKIPPED
        pick = _next_to_try(inside, skipped, edges_only=hopeless)
        if pick is not None and scale.left > _TO_VERIFY:
            scale.sample(releases[pick])
            continue
        sides = releases[low], releases[high]
        if all(map(scale.settled, sides)):
            return tuple(scale.speed(release, sure=True) for release in sides) == ("fast", "slow")
        # Until the slow side is sure, launch both: a slow spell then shows on the fast side too.
        both = not scale.settled(sides[1]) and len(scale.readings.get(sides[1], ())) > 1
        for release in random.sample(sides, 2):
            if not scale.settled(release) or (both and release not in scale.unusable):
                scale.sample(release)


def _bracket(speeds: Sequence[Speed]) -> tuple[int, int]:
    """The first slow release, and the last fast one before it. The ends stand in where there is none."""
    high = next((at for at in range(1, len(speeds)) if speeds[at] == "slow"), len(speeds) - 1)
    return max((at for at in range(high) if speeds[at] == "fast"), default=0), high


def _next_to_try(inside: range, skipped: set[int], *, edges_only: bool) -> int | None:
    """The middle of the longest open run. Unusable releases come in runs, so the bracket's edges go first."""
    runs = [list(run) for is_skipped, run in groupby(inside, skipped.__contains__) if not is_skipped]
    edges = [run for run in runs if run[0] == inside[0] or run[-1] == inside[-1]]
    longest = max(edges if edges or edges_only else runs, key=len, default=None)
    return longest[len(longest) // 2] if longest else None
