from collections import Counter

import pytest

from benchmarks import machines
from benchmarks.hunts import Machine, calm
from envlag.jobs.why.search.releases import first_slow, speed_of


def bisect(costs, *, noise=calm, seed=0, budget=300, slow=5):
    """The releases are named by their place, from "0"."""
    releases = {str(at): cost for at, cost in enumerate(costs)}
    return first_slow(Machine(releases.get, noise, seed, budget), list(releases), 1, slow, seed=seed)


@pytest.mark.parametrize("first", [1, 2, 11, 19])
def test_the_boundary_is_found_and_launched_on_both_sides(first):
    found = bisect([1] * first + [5] * (20 - first))
    assert (found.last_fast, found.first_slow, found.exact) == (str(first - 1), str(first), True)
    assert {found.last_fast, found.first_slow} <= {release for release, _ in found.path}
    assert len(found.path) <= 9


def test_unusable_releases_are_stepped_over_and_tried_once():
    found = bisect([1, 1, None, 1, None, None, 5, None, 5])
    assert (found.last_fast, found.unusable, found.first_slow, found.exact) == ("3", ("4", "5"), "6", True)
    assert set(Counter(release for release, cost in found.path if cost is None).values()) == {1}


def test_a_long_run_of_unusable_releases_is_not_tried_to_its_end():
    found = bisect([1] * 3 + [None] * 80 + [5] * 3)
    assert (found.last_fast, found.first_slow, found.exact) == ("2", "83", False)
    assert len(found.path) < 30


def test_a_release_halfway_widens_the_bracket():
    found = bisect([1] * 5 + [2.2] * 10 + [5] * 5)
    assert (found.last_fast, found.first_slow, found.exact) == ("4", "15", False)


def test_a_host_that_has_slowed_down_is_measured_again():
    found = bisect([3] * 6 + [15] * 6)
    assert (found.last_fast, found.first_slow, found.exact) == ("5", "6", True)


@pytest.mark.parametrize("cost", [1, 5, None])
def test_no_boundary_is_made_up_where_all_releases_are_alike(cost):
    found = bisect([cost] * 8)
    assert (found.last_fast, found.first_slow, found.exact) == ("0", "7", False)


@pytest.mark.parametrize("budget", range(6))
def test_a_spent_budget_leaves_a_true_bracket(budget):
    found = bisect([1] * 11 + [5] * 20, budget=budget)
    assert int(found.last_fast) < 11 <= int(found.first_slow)
    assert not found.exact


def test_slow_spells_do_not_move_the_boundary():
    for seed in range(20):
        assert bisect([1] * 7 + [3] * 9, noise=machines.recorded, seed=seed, slow=3).first_slow == "7"


@pytest.mark.parametrize(
    ("cost", "budget", "speed"),
    [
        (1, 2, "fast"),
        (0.2, 2, "fast"),
        (5, 2, "slow"),
        (2.2, 20, "unknown"),
        (None, 1, "unknown"),
        (1, 1, "unknown"),
    ],
)
def test_the_speed_of_one_release(cost, budget, speed):
    assert speed_of(Machine(lambda release: cost, machines.quiet, 0, budget), "9", 1, 5, seed=0) == speed


@pytest.mark.parametrize(
    "costs",
    [
        [1 + 4 * at / 99 for at in range(100)],
        [1] * 20 + [1.6] * 20 + [2.2] * 20 + [3] * 20 + [5] * 20,
        [1] * 30 + [None, 2.2] * 20 + [5] * 30,
    ],
    ids=["gradual", "in steps", "broken and halfway"],
)
def test_the_launches_are_capped_and_leave_a_true_bracket(costs):
    for seed in range(10):
        found = bisect(costs, noise=machines.recorded, seed=seed)
        assert len(found.path) <= 25
        fast, slow = costs[int(found.last_fast)], costs[int(found.first_slow)]
        assert fast < slow and fast <= 2.2 <= slow
