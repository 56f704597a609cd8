import pytest

from benchmarks import steps
from envlag.stats.steps import levels


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ([], []),
        ([1], [(0, 1, 1)]),
        ([2] * 50, [(0, 50, 2)]),
        ([1] * 3 + [2] * 3, [(0, 3, 1), (3, 6, 2)]),
        ([1] * 20 + [2] * 10 + [1] * 20, [(0, 20, 1), (20, 30, 2), (30, 50, 1)]),
        ([1] * 500 + [1.2] * 4 + [1] * 496, [(0, 500, 1), (500, 504, 1.2), (504, 1000, 1)]),
        ([1] * 9 + [2] * 9 + [4] * 9 + [2] * 9, [(0, 9, 1), (9, 18, 2), (18, 27, 4), (27, 36, 2)]),
        ([1] * 20 + [1.05] * 20, [(0, 40, 1.025)]),
        ([1] * 20 + [50] + [1] * 20, [(0, 41, 1)]),
        ([1] * 20 + [50], [(0, 21, 1)]),
    ],
)
def test_a_step_lasts_and_is_beyond_the_margin(costs, expected):
    assert levels(costs) == expected


@pytest.mark.parametrize("nights", [10, 30, 100])
def test_recorded_noise_is_hardly_ever_a_step(nights):
    assert steps.invented(steps.apart, nights, tries=200) <= 0.01


def test_a_doubling_is_found_within_two_weeks():
    assert steps.found(steps.apart, 2, 60, 14, False, tries=200) >= 0.95


def test_a_recorded_change_of_the_host_lowers_the_bar():
    blind, told = (steps.found(steps.apart, 1.5, 60, 7, expected, tries=200) for expected in (False, True))
    assert told > blind + 0.1
