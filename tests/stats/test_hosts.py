"""How often the split between two hosts and their software is wrong, in simulated rounds."""

from collections import Counter
from itertools import product
from random import Random

import pytest

from benchmarks import machines
from envlag.stats import hosts


def split(software, host, noise, seed):
    random = Random(seed)
    factors, costs = noise(random), {side: [] for side in product((0, 1), repeat=2)}
    while True:
        for stack, place in random.sample(list(costs), 4):
            costs[stack, place].append(software**stack * host**place * next(factors))
        by_software = [list(zip(costs[0, place], costs[1, place], strict=True)) for place in (0, 1)]
        by_host = [list(zip(costs[stack, 0], costs[stack, 1], strict=True)) for stack in (0, 1)]
        parts = [hosts.part(ways, 0.1) for ways in (by_software, by_host)]
        if hosts.is_settled(parts, software * host, len(costs[0, 0])):
            return parts


@pytest.mark.parametrize("noise", [machines.recorded, machines.heavy_tailed, machines.drifting])
@pytest.mark.parametrize(("software", "host"), [(2, 1), (1, 2), (3, 1.5)])
def test_each_part_is_named_when_it_is_there_and_seldom_otherwise(software, host, noise):
    named = Counter(tuple(each.matters for each in split(software, host, noise, seed)) for seed in range(100))
    assert named[software > 1, host > 1] >= 97


def test_a_change_that_helps_on_one_host_and_hurts_on_the_other_is_no_cause():
    hurts, helps = [(1, 4), (1, 4.01), (1, 3.99)] * 2, [(1, 0.9), (1, 0.901), (1, 0.899)] * 2
    assert hosts.part([hurts, hurts], 0.1).matters and not hosts.part([hurts, helps], 0.1).matters
