"""Finds the fastest combination with few launches, then confirms it against the starting point.

Every decision follows from the launches so far, so a resumed run carries on as the first would have.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from envlag.jobs.advise.belief import Belief
from envlag.jobs.advise.belief import Point as Point
from envlag.model.advice import Setting
from envlag.model.errors import OutOfBudget
from envlag.model.verdict import Verdict
from envlag.stats.interval import LogRatio
from envlag.stats.verdict import FEWEST_ROUNDS, judge

Measure = Callable[[Point, int | None], float | None]
"""A point, and its round if it confirms -> its cost, or None if it failed. May raise `OutOfBudget`."""

_WORTH_A_LAUNCH = 0.001  # the expected gain, as a share of the leader's cost
# Of two near-equals the one with fewer changes wins, above all to what is learned.
_PRICE_OF_A_CHANGE, _PRICE_OF_LEARNING = 0.01, 0.05
_FAILURES_TO_DROP = 2
_GIVE_UP_ERROR = 0.2


class Launch(NamedTuple):
    point: Point
    round: int | None
    cost: float | None


def grid(settings: Sequence[Setting]) -> Iterable[Point]:
    return itertools.product(*(range(len(setting.values)) for setting in settings))


def _most_launches(settings: Sequence[Setting]) -> float:
    """Five for each value, and fewer where that would come near to trying everything."""
    sizes = [len(setting.values) for setting in settings]
    return min(5 * sum(sizes), max(2 * sum(sizes), math.prod(sizes) * 2 / 3, 12))


@dataclass
class Search:
    settings: Sequence[Setting]
    margin: float = 0.1
    launches: list[Launch] = field(default_factory=list)

    @property
    def start(self) -> Point:
        return (0,) * len(self.settings)

    @property
    def failed(self) -> set[Point]:
        return {launch.point for launch in self.launches if launch.cost is None}

    def run(self, measure: Measure, seed: int) -> None:
        while True:
            with suppress(OutOfBudget):
                while (point := self.next_point()) is not None:
                    self.launches.append(Launch(point, None, measure(point, None)))
            if (winner := self.winner()) is None:
                return
            with suppress(OutOfBudget):
                self._confirm(winner, measure, seed)
            if winner not in self.failed:
                return

    def next_point(self) -> Point | None:
        """The launch that is likeliest to turn up something faster. None ends the search."""
        counts = Counter(launch.point for launch in self.launches if launch.round is None)
        if self.start in self.failed or all(len(setting.values) == 1 for setting in self.settings):
            return None
        if not counts:
            return self.start
        if counts.total() >= _most_launches(self.settings):
            return None
        belief = self._belief()
        leader = next(iter(self._ranked(belief)))
        chances = self._chances()
        hopes = [
            # A point's next launch says less with each that it has had.
            (hope * chance / math.sqrt(1 + min(counts[point], counts[leader])), point)
            for (point, chance), hope in zip(
                chances.items(), belief.hopes(list(chances), leader), strict=True
            )
        ]
        hope, point = max(hopes, key=lambda each: round(each[0], 9))
        if hope >= _WORTH_A_LAUNCH:
            return leader if counts[point] > counts[leader] else point
        # One launch of either may have been luck, and a confirmation costs far more than a second.
        return next((each for each in (leader, self.start) if counts[each] < 2), None)

    def ratios(self) -> dict[Point, float]:
        """Of the points that ran, best first: the search's estimate of their cost over the start's."""
        return self._ranked(self._belief()) if any(launch.cost for launch in self.launches) else {}

    def winner(self) -> Point | None:
        """The point to confirm, if one looks faster than the start by more than the margin."""
        point, ratio = next(iter(self.ratios().items()), (None, 1.0))
        return point if ratio < 1 / (1 + self.margin) and self.start not in self.failed else None

    def verdict(self, winner: Point) -> Verdict | None:
        """From fresh rounds only: the launches that picked the winner flatter it."""
        contenders = {launch.point for launch in self.launches if launch.round} - {self.start}
        pairs = self._pairs(winner)
        return judge(pairs, margin=self.margin, comparisons=len(contenders)) if pairs else None

    def is_hopeless(self, winner: Point) -> bool:
        """More rounds would hardly confirm it. Stopping early can only withhold advice."""
        pairs = self._pairs(winner)
        interval = LogRatio.of(pairs).interval(_GIVE_UP_ERROR) if len(pairs) > FEWEST_ROUNDS else None
        return bool(interval and interval[0] > 1 / (1 + self.margin))

    def _confirm(self, winner: Point, measure: Measure, seed: int) -> None:
        while not ((verdict := self.verdict(winner)) and verdict.final) and not self.is_hopeless(winner):
            number = max(launch.round or 0 for launch in self.launches) + 1
            for point in Random(f"{seed} {number}").sample([self.start, winner], 2):
                self.launches.append(Launch(point, number, measure(point, number)))
                if point in self.failed:
                    return

    def _pairs(self, winner: Point) -> list[tuple[float, float]]:
        before, after = (
            {
                each.round: each.cost
                for each in self.launches
                if each.point == point and each.round and each.cost
            }
            for point in (self.start, winner)
        )
        return [(before[number], cost) for number, cost in after.items() if number in before]

    def _belief(self) -> Belief:
        seen = [(each.point, each.cost) for each in self.launches if each.round is None and each.cost]
        return Belief(self.settings, seen)

    def _ranked(self, belief: Belief) -> dict[Point, float]:
        ran = sorted({launch.point for launch in self.launches} - self.failed | {self.start})
        logs = dict(zip(ran, belief.log_ratios(ran, self.start)[0], strict=True))
        prices = [_PRICE_OF_LEARNING if s.changes_learning else _PRICE_OF_A_CHANGE for s in self.settings]
        ran.sort(key=lambda point: logs[point] + sum(itertools.compress(prices, point)))
        return {point: math.exp(logs[point]) for point in ran}

    def _chances(self) -> dict[Point, float]:
        """Of running at all. A value that has never run shares the blame for each failure that it was in."""
        failed = self.failed
        proven = {value for launch in self.launches if launch.cost for value in enumerate(launch.point)}
        blame: dict[tuple[int, int], float] = {}
        company: dict[tuple[int, int], set[tuple[int, int]]] = {}
        for point in failed:
            changed = {(place, value) for place, value in enumerate(point) if value}
            for value in (suspects := changed - proven):
                blame[value] = blame.get(value, 0) + 1 / len(suspects) / _FAILURES_TO_DROP
                company[value] = company.get(value, changed) & changed

        def chance(values: set[tuple[int, int]]) -> float:
            # Many workers may fail only with many environments, so other company gets a try.
            return math.prod(
                max(0, 1 - blame[value]) ** 2 if company[value] <= values else 0.5
                for value in values & blame.keys()
            )

        return {point: chance(set(enumerate(point))) for point in grid(self.settings) if point not in failed}
