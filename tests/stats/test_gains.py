from itertools import islice
from random import Random

import pytest

from benchmarks import machines
from envlag.stats.gains import MOST_ROUNDS, helps, is_hopeless

TRIES = 200


def simulated(noise, gain, rounds=MOST_ROUNDS):
    random = Random(0)
    return [list(islice(machines.rounds(noise, random, lambda: 1 / gain), rounds)) for _ in range(TRIES)]


@pytest.mark.parametrize(
    ("noise", "most"), [(machines.quiet, 0), (machines.recorded, 0.1), (machines.drifting, 0.1)]
)
def test_an_idle_change_is_seldom_shown_to_help(noise, most):
    assert sum(helps(pairs, 0.05) for pairs in simulated(noise, 1)) <= most * TRIES


@pytest.mark.parametrize(("noise", "gain"), [(machines.quiet, 1.03), (machines.recorded, 1.2)])
def test_a_change_that_helps_is_shown_to(noise, gain):
    assert sum(helps(pairs, gain - 1) for pairs in simulated(noise, gain)) >= 0.95 * TRIES


def test_what_the_search_expects_buys_rounds_and_proves_nothing():
    even = [(1.0, 1.0)] * MOST_ROUNDS
    assert [helps(even[:3], 0), helps(even[:3], 1), helps(even, 1)] == [False, None, False]
    assert helps([(2.0, 1.0)] * 2, 1) is None


def test_a_winner_is_mostly_given_up_if_it_is_idle_and_seldom_if_it_gains():
    def given_up(gain):
        runs = simulated(machines.recorded, gain, 12)
        return sum(any(is_hopeless(pairs[:n], 0.1) for n in range(1, 13)) for pairs in runs) / TRIES

    assert given_up(1) >= 0.6 and given_up(1.3) <= 0.02
