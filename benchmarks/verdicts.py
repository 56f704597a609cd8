"""How soon and how often rightly one comparison ends, on simulated noise."""

import itertools
import statistics
from collections.abc import Iterator
from random import Random

from benchmarks import machines
from benchmarks.rows import Row
from envlag.model.verdict import Verdict
from envlag.stats.pace import Pace, step_errors
from envlag.stats.verdict import MOST_ROUNDS, judge

TRIES = 4000


def compare(
    noise: machines.Noise,
    gap: float,
    *,
    how_often: float = 1.0,
    comparisons: int = 1,
    tries: int = TRIES,
    rounds: int = MOST_ROUNDS,
) -> list[Verdict]:
    """Verdicts on a candidate that is `gap` times slower in a share `how_often` of its launches."""
    random = Random(0)

    def slowdown() -> float:
        return gap if random.random() < how_often else 1.0

    # `judge` ignores the rounds after the deciding look, so one call equals a call after every round.
    return [
        judge(
            list(itertools.islice(machines.rounds(noise, random, slowdown), rounds)),
            comparisons=comparisons,
        )
        for _ in range(tries)
    ]


def in_turns(
    gap: float, rounds: int, *, launches: float = 0.03, steps: float = 0.1, tries: int = TRIES
) -> list[Verdict]:
    """Verdicts after a few rounds of 12 steps. A pair of `launches`, or of `steps`, differs by so much."""
    random = Random(0)

    def launch(cost: float) -> Pace:
        level = cost * random.lognormvariate(0, launches / 2**0.5)
        times = (level * random.lognormvariate(0, steps / 2**0.5) for _ in range(12))
        splits = dict(enumerate(itertools.accumulate(times, initial=0), 1))
        return Pace(splits[13], splits, is_wall_time=False)

    def verdict() -> Verdict:
        paces = [(launch(1), launch(gap)) for _ in range(rounds)]
        return judge([(one.cost, other.cost) for one, other in paces], steps=step_errors(paces))

    return [verdict() for _ in range(tries)]


def share(verdicts: list[Verdict], *words: str) -> float:
    return sum(verdict.word in words for verdict in verdicts) / len(verdicts)


def median_launches(verdicts: list[Verdict]) -> float:
    return statistics.median(2 * verdict.rounds for verdict in verdicts)


def measure() -> Iterator[Row]:
    launches = median_launches(compare(machines.recorded, 2))
    yield Row("2x gap, median launches", f"{launches:g}", "at most 10", launches <= 10)
    for gap in (1.5, 2, 4):
        launches = median_launches(compare(machines.recorded, gap, comparisons=12))
        yield Row(f"{gap}x gap among 12 comparisons, median launches", f"{launches:g}", "", None)

    for name, noise in (("recorded noise", machines.recorded), ("a duet's noise", machines.duet)):
        same = share(compare(noise, 1), "same")
        yield Row(f"identical sides reach `same` within 64 launches, {name}", f"{same:.1%}", "", None)
        same = max(share(compare(noise, 1.1, rounds=rounds), "same") for rounds in (5, 8, MOST_ROUNDS))
        yield Row(f"1.1x gap called `same`, {name}", f"{same:.1%}", "at most 2%", same <= 0.02)
    for rounds in (5, 12):
        same = share(compare(machines.duet, 2, how_often=0.2, rounds=rounds), "same")
        yield Row(
            f"2x slower one launch in five, called `same` after {rounds} duets", f"{same:.1%}", "", None
        )
    same = share(compare(machines.recorded, 2, how_often=0.2), "same")
    yield Row("2x slower one launch in five, called `same`", f"{same:.1%}", "at most 5%", same <= 0.05)

    for noise in (machines.recorded, machines.normal, machines.heavy_tailed, machines.drifting):
        false = share(compare(noise, 1), "slower", "faster")
        what = f"identical sides called slower or faster, {noise.__name__.replace('_', '-')} noise"
        yield Row(what, f"{false:.2%}", "at most 1%", false <= 0.01)
    false = share(compare(machines.recorded, 1, comparisons=12), "slower", "faster")
    yield Row("the same among 12 comparisons, recorded noise, each", f"{false:.2%}", "", None)
    yield from _turns()


def _turns() -> Iterator[Row]:
    for rounds in (2, 3, 4):
        verdicts = in_turns(1, rounds)
        bounded = sum(each.word == "same" or (each.within or 1) <= 0.2 for each in verdicts) / TRIES
        said = f"{share(verdicts, 'same'):.0%} `same`, {bounded:.0%} within 20%"
        yield Row(f"turns, identical sides after {rounds} rounds", said, "", None)
    for gap, rounds in ((3.5, 2), (2.2, 3)):
        yield Row(
            f"turns, {gap}x found in {rounds} rounds",
            f"{share(in_turns(gap, rounds), 'slower'):.0%}",
            "",
            None,
        )
    for launches in (0.01, 0.03, 0.1, 0.3):
        what = f"turns, launches that differ by {launches:.0%}"
        false = share(in_turns(1, 8, launches=launches), "slower", "faster")
        yield Row(
            f"{what}: identical sides called slower or faster", f"{false:.2%}", "at most 1%", false <= 0.01
        )
        same = max(share(in_turns(1.1, rounds, launches=launches), "same") for rounds in (3, 4, 6))
        yield Row(f"{what}: 1.1x gap called `same`", f"{same:.1%}", "at most 2%", same <= 0.02)


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
