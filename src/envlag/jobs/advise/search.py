"""Finds the fastest combination with few launches, drops its idle changes, and confirms the rest.

Every decision follows from the launches so far, so a resumed run carries on as the first would have.

Each launch goes to the combination with the largest expected gain over the leader, so a clear loser is
launched once and its neighbours perhaps never. The estimates only choose the winner. In fresh rounds it then
meets itself without each of its changes, and a change stays only once it is shown to gain. Dropping one makes
a new winner, against which the others must be shown again. What is left meets the starting point.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from envlag.jobs.advise.belief import Belief
from envlag.jobs.advise.belief import Point as Point
from envlag.model.advice import Setting
from envlag.model.verdict import Verdict
from envlag.stats import gains
from envlag.stats.verdict import judge

_WORTH_A_LAUNCH = 0.001  # the expected gain, as a share of the leader's cost
# Of two near-equals the one with fewer changes wins, above all to what is learned.
_PRICE_OF_A_CHANGE, _PRICE_OF_LEARNING = 0.01, 0.05
_FAILURES_TO_DROP = 2
_DOUBTFUL = 0.12  # a change with a smaller log gain may well be dropped, so it is settled first


class Attempt(NamedTuple):
    point: Point
    round: int | None
    cost: float | None


class Contender(NamedTuple):
    """The point that fresh rounds are about."""

    point: Point
    unproven: dict[Point, float]
    """Itself without each change that is not yet shown to help -> the log gain expected, least first."""


def grid(settings: Sequence[Setting]) -> Iterable[Point]:
    return itertools.product(*(range(len(setting.values)) for setting in settings))


def _most_launches(settings: Sequence[Setting]) -> float:
    """Three or four for each value, and fewer where that would come near to trying everything."""
    sizes = [len(setting.values) for setting in settings]
    return min(3.5 * sum(sizes), max(2 * sum(sizes), math.prod(sizes) * 2 / 3, 12))


@dataclass
class Search:
    settings: Sequence[Setting]
    margin: float = 0.1
    launches: list[Attempt] = field(default_factory=list)
    _beliefs: dict[int, Belief] = field(default_factory=dict, init=False, repr=False)

    @property
    def start(self) -> Point:
        return (0,) * len(self.settings)

    @property
    def failed(self) -> set[Point]:
        return {launch.point for launch in self.launches if launch.cost is None}

    @property
    def _searched(self) -> list[Attempt]:
        return [launch for launch in self.launches if launch.round is None]

    def explore(self, measure: Callable[[Point], float | None]) -> None:
        """`measure` gives a point's cost, or None if it failed."""
        while (point := self.next_point()) is not None:
            self.launches.append(Attempt(point, None, measure(point)))

    def next_point(self) -> Point | None:
        """The launch that is likeliest to turn up something faster. None ends the search."""
        counts = Counter(launch.point for launch in self._searched)
        failed = {launch.point for launch in self._searched if launch.cost is None}
        if self.start in failed or all(len(setting.values) == 1 for setting in self.settings):
            return None
        if not counts:
            return self.start
        if counts.total() >= _most_launches(self.settings):
            return None
        belief = self._belief()
        leader = self._leader(failed)
        chances = self._chances(failed)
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

    def next_round(self) -> list[Point]:
        """The points of the next fresh round. There are none once the winner is confirmed or given up."""
        if not (contender := self._contender()):
            return []
        winner, unproven = contender
        verdict = self.verdict(winner)
        if verdict and verdict.word != "faster" and (verdict.final or self.is_hopeless(winner)):
            return []
        # Dropping a change makes a new winner, for which all else must be shown again.
        if doubtful := [point for point, gain in unproven.items() if gain < _DOUBTFUL]:
            return [winner, doubtful[0]]
        others = [*unproven] if verdict and verdict.final else [*unproven, self.start]
        return [winner, *others] if others else []

    def ratios(self) -> dict[Point, float]:
        """Of the points that ran, best first: the search's estimate of their cost over the start's."""
        if not any(launch.cost for launch in self.launches):
            return {}
        logs = self._ranked({launch.point for launch in self.launches} - self.failed | {self.start})
        return {point: math.exp(log) for point, log in logs.items()}

    def winner(self) -> Point | None:
        """The leader without the changes dropped so far, if it looks faster by more than the margin."""
        return contender.point if (contender := self._contender()) else None

    def advised(self) -> Point | None:
        """The winner, once it has beaten the start, and itself without each of its changes."""
        contender = self._contender()
        verdict = self.verdict(contender.point) if contender and not contender.unproven else None
        return contender.point if contender and verdict and verdict.word == "faster" else None

    def verdict(self, winner: Point) -> Verdict | None:
        """From fresh rounds only: the launches that picked the winner flatter it."""
        contenders = sum(any(self.start in costs for costs in each) for each in self._rounds().values())
        pairs = self._pairs(self.start, winner)
        return judge(pairs, margin=self.margin, comparisons=contenders) if pairs else None

    def is_hopeless(self, winner: Point) -> bool:
        return gains.is_hopeless(self._pairs(self.start, winner), self.margin)

    def _contender(self) -> Contender | None:
        failed = self.failed
        if self.start in failed or not any(launch.cost for launch in self.launches):
            return None
        leader = self._leader(failed)
        logs = self._ranked(set(itertools.product(*({0, value} for value in leader))) - failed)
        if logs[leader] >= -math.log(1 + self.margin):
            return None
        # One change alone is shown by beating the start, and one without which the script fails is needed.
        del logs[self.start]
        winner = min(logs, key=lambda point: logs[point] + self._price(point, math.log(gains.LEAST_GAIN)))
        while True:
            lesser = ((*winner[:n], 0, *winner[n + 1 :]) for n, value in enumerate(winner) if value)
            expected = {p: logs[p] - logs[winner] for p in sorted(logs.keys() & lesser, key=logs.__getitem__)}
            helps = {point: gains.helps(self._pairs(point, winner), gain) for point, gain in expected.items()}
            if False not in helps.values():
                return Contender(
                    winner, {point: gain for point, gain in expected.items() if not helps[point]}
                )
            winner = next(point for point, shown in helps.items() if shown is False)

    def _rounds(self) -> dict[Point, list[dict[Point, float | None]]]:
        """Each round's costs, under the winner that it was about: its point with the most changes."""
        rounds: dict[int, dict[Point, float | None]] = {}
        for point, number, cost in self.launches:
            if number:
                rounds.setdefault(number, {})[point] = cost
        about: dict[Point, list[dict[Point, float | None]]] = {}
        for costs in rounds.values():
            about.setdefault(max(costs, key=lambda point: sum(map(bool, point))), []).append(costs)
        return about

    def _pairs(self, other: Point, winner: Point) -> list[tuple[float, float]]:
        """Rounds in which the winner stood in for an earlier one picked it, so they do not count."""
        pairs = ((costs.get(other), costs[winner]) for costs in self._rounds().get(winner, []))
        return [(before, after) for before, after in pairs if before and after]

    def _belief(self) -> Belief:
        seen = [(each.point, each.cost) for each in self._searched if each.cost]
        if len(seen) not in self._beliefs:
            self._beliefs = {len(seen): Belief(self.settings, seen)}
        return self._beliefs[len(seen)]

    def _leader(self, failed: set[Point]) -> Point:
        return next(iter(self._ranked({launch.point for launch in self._searched} - failed | {self.start})))

    def _ranked(self, points: set[Point]) -> dict[Point, float]:
        """Each with its estimated log cost over the start's, best first."""
        ordered = sorted(points)
        logs = dict(zip(ordered, map(float, self._belief().log_ratios(ordered, self.start)[0]), strict=True))
        return dict(sorted(logs.items(), key=lambda each: each[1] + self._price(each[0], _PRICE_OF_A_CHANGE)))

    def _price(self, point: Point, each: float) -> float:
        changed = itertools.compress(self.settings, point)
        return sum(_PRICE_OF_LEARNING if setting.changes_learning else each for setting in changed)

    def _chances(self, failed: set[Point]) -> dict[Point, float]:
        """Of running at all. A value that has never run shares the blame for each failure that it was in."""
        proven = {value for launch in self._searched if launch.cost for value in enumerate(launch.point)}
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
