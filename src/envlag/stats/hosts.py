"""The rule that splits a gap between two hosts and their software, from each stack on each host."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

from envlag.model.verdict import Verdict
from envlag.stats.gap import Pairs, best_estimate
from envlag.stats.interval import LogRatio
from envlag.stats.verdict import judge

_ENOUGH_ROUNDS, _MOST_ROUNDS = 6, 16
_SMALL = 0.15  # of the gap, in logarithms


class Part(NamedTuple):
    verdict: Verdict
    added: float
    """To a cost of 1, averaged over coming first and coming last."""

    @property
    def matters(self) -> bool:
        return self.verdict.word == "slower"


def part(ways: Sequence[Pairs], margin: float) -> Part:
    """Each way is the costs without and with one of the two changes, by round, the other being held."""
    rounds = [
        (geometric_mean(low for low, _ in each), geometric_mean(high for _, high in each))
        for each in zip(*ways, strict=False)
    ]
    verdict = judge(rounds, margin=margin)
    if verdict.word == "slower":
        verdict = best_estimate(verdict, rounds)
        if min(LogRatio.of(way).ratio for way in ways) <= 1:  # it must show both ways
            verdict = verdict.but(word="inconclusive")
    added = (geometric_mean(high for _, high in way) - geometric_mean(low for low, _ in way) for way in ways)
    return Part(verdict, max(0.0, sum(added) / len(ways)))


def is_settled(parts: Sequence[Part], gap: float, rounds: int) -> bool:
    """A part that is plainly small gets only so many rounds to show that it is there."""
    return rounds >= _MOST_ROUNDS or all(
        each.verdict.word != "inconclusive" or (rounds >= _ENOUGH_ROUNDS and each.verdict.ratio < gap**_SMALL)
        for each in parts
    )
