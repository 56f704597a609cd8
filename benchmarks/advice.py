"""How near `advise` comes to the best of a full grid, and at what share of its launches, when simulated.

A full grid launches every combination three times, the fewest rounds that give any verdict, and takes
the best median. To give the same answer it must then confirm its winner, which is taken to cost what
it cost `advise`. All of the launches of `advise` count:
search, failures and confirmation.
"""

from collections.abc import Callable, Iterator
from random import Random
from statistics import median
from typing import NamedTuple

from benchmarks import landscapes, machines
from benchmarks.landscapes import Landscape
from benchmarks.rows import Row
from envlag.jobs.advise.search import Attempt, Point, Search
from envlag.stats.gains import LEAST_GAIN
from envlag.stats.verdict import FEWEST_ROUNDS

NEAR, SMALL = 1.1, 50


class Played(NamedTuple):
    advised: bool
    idle: bool
    """The advice holds a change that gains under 2%."""
    miss: float
    """The true cost of what the user is left with, over the true best."""
    grid_miss: float
    launches: int
    confirming: int
    combinations: int

    @property
    def share(self) -> float:
        return self.launches / (FEWEST_ROUNDS * self.combinations + self.confirming)


def simulate(search: Search, measure: Callable[[Point, int | None], float | None], seed: int = 0) -> Search:
    """Stands in for the session. `measure` takes a point and its round, and gives None if it fails."""
    search.explore(lambda point: measure(point, None))
    while points := search.next_round():
        number = max(launch.round or 0 for launch in search.launches) + 1
        for point in Random(f"{seed} {number}").sample(points, len(points)):
            search.launches.append(Attempt(point, number, measure(point, number)))
    return search


def play(family: Callable[[Random], Landscape], noise: machines.Noise, seed: int) -> Played:
    random = Random(seed)
    settings, costs = family(random)
    factors, search = noise(random), Search(settings)
    simulate(search, lambda point, _: costs[point] and costs[point] * next(factors), seed)
    pick = search.advised() or search.start
    lesser = (costs[(*pick[:n], 0, *pick[n + 1 :])] for n, value in enumerate(pick) if value)
    idle = any(cost and cost / costs[pick] < LEAST_GAIN for cost in lesser)
    seen = {point: [] for point, cost in costs.items() if cost}
    for _ in range(FEWEST_ROUNDS):
        for point in random.sample(list(seen), len(seen)):
            seen[point].append(costs[point] * next(factors))
    best, grid_pick = min(map(costs.get, seen)), min(seen, key=lambda point: median(seen[point]))
    confirming = sum(launch.round is not None for launch in search.launches)
    misses = costs[pick] / best, costs[grid_pick] / best
    return Played(pick != search.start, idle, *misses, len(search.launches), confirming, len(costs))


def _share(flags: list[bool]) -> str:
    return f"{sum(flags) / len(flags):.0%} of {len(flags)}"


def _summary(runs: list[Played]) -> str:
    return (
        f"within 10% of the best in {_share([run.miss <= NEAR for run in runs])}"
        f" (the full grid: {sum(run.grid_miss <= NEAR for run in runs) / len(runs):.0%});"
        f" median {median(run.launches for run in runs):.0f} launches,"
        f" {median(run.share for run in runs):.0%} of the grid's;"
        f" at most a third in {sum(run.share <= 1 / 3 for run in runs) / len(runs):.0%};"
        f" a change worth under 2% in {_share([run.idle for run in runs if run.advised])} answers"
    )


def _row(what: str, runs: list[Played]) -> Row:
    near, cheap = sum(run.miss <= NEAR for run in runs), sum(run.share <= 1 / 3 for run in runs)
    target = "within 10%, and at most a third, each in 90% of runs"
    return Row(what, _summary(runs), target, min(near, cheap) >= 0.9 * len(runs))


def measure() -> Iterator[Row]:
    runs = [play(landscapes.training, machines.recorded, seed) for seed in range(300)]
    yield _row("trainings, recorded noise", runs)
    small = [run for run in runs if run.combinations <= SMALL]
    yield Row(f"  those with up to {SMALL} combinations", _summary(small), "", None)
    strict = [run.launches <= run.combinations for run in runs]
    yield Row("  at most a third of a grid that confirms nothing", _share(strict), "", None)
    yield _row("valleys, recorded noise", [play(landscapes.valley, machines.recorded, n) for n in range(150)])
    for noise in (machines.normal, machines.drifting):
        others = [play(landscapes.training, noise, seed) for seed in range(100)]
        yield _row(f"trainings, {noise.__name__} noise", others)
    wrong = [play(landscapes.flat, machines.recorded, seed).advised for seed in range(200)]
    measured = f"{sum(wrong)} of {len(wrong)}"
    yield Row("a change advised where no setting matters", measured, "at most 1%", sum(wrong) <= 2)
