import math
from random import Random

import pytest

from envlag.stats.ranges import LOOKS, place


@pytest.mark.parametrize(
    ("samples", "inside", "final"),
    [
        ([5, 5.1], None, False),
        ([5, 5.1, 4.9], True, True),
        ([1, 1.02, 0.99], False, True),
        ([20, 21, 19], False, True),
        ([2, 3, 2.5], None, False),
        ([2, 3.1] * 6, None, True),
        ([2.5, 2.5, 2.5], True, True),
    ],
)
@pytest.mark.parametrize("ratios", [True, False])
def test_the_whole_interval_must_be_on_one_side(samples, inside, final, ratios):
    placed = place(samples, 2.5, 10, ratios=ratios)
    assert (placed.inside, placed.final) == (inside, final)


def test_rounds_after_the_deciding_look_change_nothing():
    assert place([5, 5.1, 4.9, 0.1, 0.1], 2, None, ratios=True) == place([5, 5.1, 4.9], 2, None, ratios=True)


def test_a_figure_just_outside_its_range_is_seldom_called_inside():
    random = Random(0)
    runs = [[2 * math.exp(random.gauss(-1e-6, 0.2)) for _ in range(LOOKS[-1])] for _ in range(2000)]
    assert sum(place(run, 2, None, ratios=True).inside is True for run in runs) < 0.05 * len(runs)
