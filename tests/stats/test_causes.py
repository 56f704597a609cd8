"""The error rates of the rules that confirm causes and place releases, on recorded noise."""

from random import Random

import pytest

from benchmarks import machines
from envlag.stats import causes
from envlag.stats.gap import judge_gap
from envlag.stats.noise import Noise, ticks
from envlag.stats.releases import Span

TRIES = 100


def launches(ratio, seed):
    """The noise that a search has learnt by then, and ever longer readings of a base and a mix."""
    rounds = machines.rounds(machines.recorded, Random(seed), lambda: ratio)
    earlier = list(zip(*([ticks(cost) for cost in next(rounds)] for _ in range(5)), strict=True))
    base, mix = [], []
    for _ in range(causes.MOST_ROUNDS):
        for readings, cost in zip((base, mix), next(rounds), strict=True):
            readings.append(ticks(cost))
        yield Noise([*earlier, base, mix]), base, mix


def held(rule, ratio, *arguments):
    """The share of tries in which a sequential rule ends in yes."""

    def answer(seed):
        looks = (rule(n.level(a), n.level(b), *arguments, len(a)) for n, a, b in launches(ratio, seed))
        return next((look for look in looks if look is not None), False)

    return sum(map(answer, range(TRIES))) / TRIES


def test_an_innocent_difference_is_seldom_confirmed_and_a_cause_mostly_is():
    assert held(causes.matters, 1) <= 0.01
    assert held(causes.matters, 2) >= 0.95


def test_a_mix_with_little_of_the_gap_is_seldom_said_to_have_half():
    assert held(causes.costs_over, 1.2, 2) <= 0.05
    assert held(causes.costs_over, 3, 2) >= 0.95


def test_a_release_that_is_slower_is_seldom_advised():
    assert held(causes.is_as_fast, 1.6, 1.25) <= 0.02
    assert held(causes.is_as_fast, 1, 1.25) >= 0.85


def remainders(ratio):
    third = (next(each for each in launches(ratio, seed) if len(each[1]) == 3) for seed in range(TRIES))
    return [causes.remainder(*each, 0.1) for each in third]


def test_a_remainder_is_seldom_made_up_or_denied_and_its_interval_holds():
    none, some = remainders(1), remainders(1.4)
    assert sum(each.word in ("slower", "faster") for each in none) <= 0.03 * TRIES
    assert not [each for each in some if each.word == "same"]
    assert sum(each.interval[0] <= 1.4 <= each.interval[1] for each in some) >= 0.88 * TRIES


def test_a_fast_release_is_seldom_placed_as_slow():
    span = Span(0, ticks(2))
    placed = [
        span.speed(noise.level(mix), 4, sure=True)
        for seed in range(TRIES)
        for noise, _, mix in [next(each for each in launches(1, seed) if len(each[1]) == 4)]
    ]
    assert placed.count("slow") <= 0.02 * TRIES < placed.count("fast")


@pytest.mark.parametrize(("left", "share"), [(0.92, 1), (1, 1), (2, 0.75)])
def test_the_share_is_what_undoing_the_causes_removes(left, share):
    gap = judge_gap([(1, 5)] * 3).verdict
    found, (low, high) = causes.explained(gap, gap.but(ratio=left, interval=(left / 1.1, left * 1.1)))
    assert found == pytest.approx(share) and low <= found <= high and low < 1
