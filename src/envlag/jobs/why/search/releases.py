"""The release of a package at which it became slow, and whether another release is fast."""

from collections.abc import Sequence
from itertools import groupby
from random import Random

from envlag.jobs.why.search.answers import Boundary, LaunchRelease, OutOfBudget, Speed
from envlag.jobs.why.search.noise import BEYOND_SPELLS, Noise, ticks

_LIKELY = 0.75  # enough to bisect on: the verification catches a wrong turn
_SURE = 0.998
_MOST_REPEATS = 12
_MOST_SKIPPED = 16
_MIDDLE = 0.1  # of the log gap, on each side of halfway, where a release is neither fast nor slow


def first_slow(
    launch: LaunchRelease, releases: Sequence[str], fast_cost: float, slow_cost: float, *, seed: int
) -> Boundary:
    """Bisects releases that run from a fast one to a slow one. Cut short, it gives the bracket so far."""
    scale = _Scale(launch, fast_cost, slow_cost)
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
    scale = _Scale(launch, fast_cost, slow_cost)
    try:
        while not scale.settled(release):
            scale.sample(release)
    except OutOfBudget:
        return "unknown"
    return scale.speed(release, sure=True)


class _Scale:
    """Places releases between the fast cost and the slow one."""

    def __init__(self, launch: LaunchRelease, fast_cost: float, slow_cost: float) -> None:
        self.path: list[tuple[str, float | None]] = []
        self.readings: dict[str, list[int]] = {}
        self.unusable: set[str] = set()
        self._launch = launch
        self._fast, self._slow = ticks(fast_cost), ticks(slow_cost)
        self._noise = Noise([])

    def sample(self, release: str) -> None:
        # A release that has run installs, so its failure gets a second try.
        for _ in range(2 if release in self.readings else 1):
            cost = self._launch(release)
            self.path.append((release, cost))
            if cost is not None:
                self.readings.setdefault(release, []).append(ticks(cost))
                self._noise = Noise(self.readings.values())
                return
        self.unusable.add(release)

    def speed(self, release: str, *, sure: bool = False) -> Speed:
        if release in self.unusable or not self.readings.get(release):
            return "unknown"
        level = self._noise.level(self.readings[release])
        low, high = self._middle
        if low <= level.likeliest <= high:
            return "unknown"
        below, needed = level.below((low + high) / 2), _SURE if sure else _LIKELY
        count = len(self.readings[release])
        if below >= needed and (count >= 2 or not sure):
            return "fast"
        if 1 - below >= needed and (count >= self._slow_readings or not sure):
            return "slow"
        return "unknown"

    @property
    def _middle(self) -> tuple[float, float]:
        halfway, reach = (self._fast + self._slow) / 2, _MIDDLE * abs(self._slow - self._fast)
        return halfway - reach, halfway + reach

    @property
    def _slow_readings(self) -> int:
        return 2 if self._slow - self._fast >= ticks(BEYOND_SPELLS) else 4

    def settled(self, release: str) -> bool:
        return self.given_up(release) or self.speed(release, sure=True) != "unknown"

    def given_up(self, release: str) -> bool:
        """Whether it is unusable, lies halfway, or varies too much to place."""
        if release in self.unusable:
            return True
        readings = self.readings.get(release, ())
        if len(readings) < 3 or self.speed(release, sure=True) != "unknown":
            return False
        level, (low, high) = self._noise.level(readings), self._middle
        return len(readings) >= _MOST_REPEATS or level.below(high) - level.below(low) > 0.95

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
        self._fast, self._slow = low.likeliest, high.likeliest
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
        if (pick := _next_to_try(inside, skipped, edges_only=hopeless)) is not None:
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
