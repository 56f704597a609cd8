"""How often the search is right and in how many launches, on simulated machines with planted causes."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from benchmarks import machines
from benchmarks.rows import Row
from envlag.jobs.why.search.hunt import Hunt, hunt
from envlag.jobs.why.search.ledger import Mix
from envlag.jobs.why.search.releases import first_slow
from envlag.model.errors import OutOfBudget
from envlag.stats.gap import Gap, Pairs, judge_gap

HUNTS = 1000
BUDGET = 300
MISLEADING = 0.3

Cost = Callable[[Mix], float | None]


class Machine:
    """Launches mixes, or releases, at their true cost times the noise. Failed launches count too."""

    def __init__(self, cost: Callable, noise: machines.Noise, seed: int, budget: int = BUDGET) -> None:
        self.launches = 0
        self._cost, self._factors, self._budget = cost, noise(Random(seed)), budget

    def __call__(self, what: object, purpose: str = "release") -> float | None:
        if self.launches >= self._budget:
            raise OutOfBudget
        self.launches += 1
        cost = self._cost(what)
        return cost and cost * next(self._factors)


class Result(NamedTuple):
    planted: Mix
    hunt: Hunt | None
    """None where no gap was shown."""
    launches: int

    @property
    def named(self) -> Mix:
        confirmed = self.hunt and self.hunt.confirmed
        return Mix(cause.key for cause in confirmed.causes) if confirmed else Mix()


def gap_rounds(machine: Machine, everything: Mix, seed: int, min_gap: float = 1.25) -> tuple[Gap, Pairs]:
    """Shuffled rounds of the two sides, until there is a gap or none."""
    random, pairs = Random(seed), []
    while (gap := judge_gap(pairs, min_gap)).status == "open":
        costs = {mix: machine(mix) for mix in random.sample([Mix(), everything], 2)}
        pairs.append((costs[Mix()], costs[everything]))
    return gap, pairs


def keys(count: int) -> list[str]:
    return [f"d{rank}" for rank in range(count)]


def plant(random: Random, ranked: Sequence[str], count: int) -> list[str]:
    """Each cause is near the top of the ranking, or else anywhere in it."""
    causes: list[str] = []
    while len(causes) < count:
        misleading = random.random() < MISLEADING
        key = random.choice(ranked if misleading else ranked[:5])
        if key not in causes:
            causes.append(key)
    return causes


def planted_cost(random: Random, causes: Sequence[str], gap: float) -> Cost:
    """Causes of unequal size that add or multiply. In a third of cases two are slow only together."""
    groups = [Mix([key]) for key in causes]
    if len(groups) > 1 and random.random() < 1 / 3:
        groups[:2] = [groups[0] | groups[1]]
    weights = {group: random.uniform(1, 3) for group in groups}
    additive = random.random() < 0.5

    def cost(mix: Mix) -> float:
        share = sum(weight for group, weight in weights.items() if group <= mix) / sum(
            weights.values() or [1]
        )
        return 1 + share * (gap - 1) if additive else gap**share

    return cost


def breaking(random: Random, ranked: Sequence[str], cost: Cost) -> Cost:
    """Three keys need another that the search is not told of."""
    needs = [random.sample(ranked, 2) for _ in range(3)]
    return lambda mix: None if any(a in mix and b not in mix for a, b in needs) else cost(mix)


def solve(
    cost: Cost, ranked: Sequence[str], planted: Sequence[str], noise: machines.Noise, seed: int
) -> Result:
    machine = Machine(cost, noise, seed)
    gap, pairs = gap_rounds(machine, Mix(ranked), seed)
    found = hunt(machine, pairs, ranked, {}, seed=seed) if gap.status == "gap" else None
    return Result(Mix(planted), found, machine.launches)


def simulate(
    hunts: int,
    *,
    causes: Sequence[int] = (1, 2, 3),
    gaps: tuple[float, float] = (2, 10),
    differences: tuple[int, int] = (20, 300),
    noise: machines.Noise = machines.recorded,
    broken: bool = False,
    first_seed: int = 0,
) -> list[Result]:
    """The gap and the number of differences are drawn evenly on a log scale."""
    results = []
    for seed in range(first_seed, first_seed + hunts):
        random = Random(f"case {seed}")
        gap, count = (math.exp(random.uniform(*map(math.log, ends))) for ends in (gaps, differences))
        ranked = keys(round(count))
        planted = plant(random, ranked, causes[seed % len(causes)])
        cost = planted_cost(random, planted, gap)
        results.append(
            solve(breaking(random, ranked, cost) if broken else cost, ranked, planted, noise, seed)
        )
    return results


def right(results: Sequence[Result]) -> float:
    return statistics.mean(result.named == result.planted for result in results)


def wrong(results: Sequence[Result]) -> float:
    return statistics.mean(bool(result.named - result.planted) for result in results)


def median_launches(results: Sequence[Result], causes: int | None = None) -> float:
    return statistics.median(result.launches for result in results if causes in (None, len(result.planted)))


def summary(what: str, results: Sequence[Result]) -> Row:
    counts = sorted({len(result.planted) for result in results})
    medians = " / ".join(f"{median_launches(results, count):g}" for count in counts)
    measured = f"right {right(results):.1%}, wrong {wrong(results):.1%}, median launches {medians}"
    return Row(f"{what} ({len(results)} hunts)", measured, "", None)


def calm(random: Random) -> Iterator[float]:
    """3% of jitter, and one launch in twenty up to 1.8x slower."""
    while True:
        yield math.exp(random.gauss(0, 0.03)) * (random.uniform(1.1, 1.8) if random.random() < 0.05 else 1)


def _targets() -> Iterator[Row]:
    results = simulate(HUNTS)
    share = right(results)
    yield Row(
        f"exactly the planted causes within {BUDGET} launches", f"{share:.1%}", "at least 95%", share >= 0.95
    )
    yield Row("a wrong cause", f"{wrong(results):.1%}", "at most 1%", wrong(results) <= 0.01)
    for causes, most in ((1, 35), (2, 60), (3, 100)):
        launches = median_launches(results, causes)
        yield Row(f"median launches, {causes} planted", f"{launches:g}", f"at most {most}", launches <= most)
    share = wrong(simulate(HUNTS, causes=[0]))
    yield Row("a cause where none is planted", f"{share:.1%}", "at most 1%", share <= 0.01)

    medians = []
    for count in (20, 80, 320, 1280):
        ranked = keys(count)
        anywhere = [Random(f"case {seed}").choice(ranked) for seed in range(60)]
        results = [
            solve(lambda mix, key=key: 3 if key in mix else 1, ranked, [key], machines.recorded, seed)
            for seed, key in enumerate(anywhere)
        ]
        medians.append(median_launches(results))
    what = "median launches for one unranked 3x cause among 20 / 80 / 320 / 1,280"
    measured = " / ".join(f"{median:g}" for median in medians)
    yield Row(what, measured, "logarithmic: at most 2 more a doubling", medians[-1] - medians[0] <= 12)


def _other_cases() -> Iterator[Row]:
    yield summary("a gap of exactly 2x", simulate(300, gaps=(2, 2)))
    yield summary(
        "3x to 30x, 20 differences, calm", simulate(150, gaps=(3, 30), differences=(20, 20), noise=calm)
    )
    yield summary("three undeclared requirements", simulate(150, broken=True))
    for noise in (machines.normal, machines.heavy_tailed, machines.drifting):
        yield summary(f"{noise.__name__.replace('_', '-')} noise", simulate(150, noise=noise))

    ranked = keys(20)
    for noise in (calm, machines.recorded):
        pairs = [plant(Random(f"case {seed}"), ranked, 2) for seed in range(100)]
        results = [
            solve(lambda mix, a=a, b=b: 1 + 4 * (a in mix) + (b in mix), ranked, [a, b], noise, seed)
            for seed, (a, b) in enumerate(pairs)
        ]
        yield summary(f"5x and 2x added, 20 differences, {noise.__name__}", results)

    ranked = keys(40)
    results = [
        solve(lambda mix: 3 ** (len(mix) / 40), ranked, [], machines.recorded, seed) for seed in range(50)
    ]
    spread = statistics.mean(bool(result.hunt and result.hunt.obstacle == "spread") for result in results)
    measured = f"called spread {spread:.0%}, a cause {wrong(results):.0%}"
    measured += f", median launches {median_launches(results):g}"
    yield Row("3x spread evenly over 40 differences (50 hunts)", measured, "", None)


def _gone() -> Row:
    """With no cause planted the search seldom starts, so here it is handed a gap that is no longer there."""
    ranked, results = keys(20), []
    for seed in range(200):
        _, pairs = gap_rounds(Machine(lambda mix: 2 if mix else 1, calm, seed), Mix(ranked), seed)
        machine = Machine(lambda mix: 1, machines.recorded, seed)
        results.append(Result(Mix(), hunt(machine, pairs, ranked, {}, seed=seed), machine.launches))
    share = wrong(results)
    return Row("a cause for a 2x gap that has gone (200 hunts)", f"{share:.1%}", "at most 1%", share <= 0.01)


def _releases() -> Iterator[Row]:
    releases = keys(30)
    for gap in (2, 5):
        hits, misses, launches = 0, 0, []
        for seed in range(300):
            first = Random(f"case {seed}").randrange(1, len(releases))
            costs = {release: gap if at >= first else 1 for at, release in enumerate(releases)}
            machine = Machine(costs.get, machines.recorded, seed)
            found = first_slow(machine, releases, 1, gap, seed=seed)
            holds = costs[found.last_fast] < costs[found.first_slow]
            hits, misses = hits + (holds and found.exact), misses + (not holds)
            launches.append(machine.launches)
        measured = f"right {hits / 300:.1%}, wrong {misses / 300:.1%}"
        measured += f", median launches {statistics.median(launches):g}"
        yield Row(f"first slow release of 30, {gap}x (300 bisections)", measured, "", None)


def measure() -> Iterator[Row]:
    yield from _targets()
    yield _gone()
    yield from _other_cases()
    yield from _releases()


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ", flush=True)
