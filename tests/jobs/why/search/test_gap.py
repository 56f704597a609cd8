import pytest

from benchmarks import machines
from benchmarks.hunts import Machine, calm
from envlag.jobs.why.search import Mix, establish_gap

EVERYTHING = Mix("ab")


def gap_of(slow, *, noise=calm, seed=0, budget=300, min_gap=1.25):
    machine = Machine(lambda mix: slow if mix else 1, noise, seed, budget)
    return establish_gap(machine, EVERYTHING, min_gap=min_gap, seed=seed)


@pytest.mark.parametrize(("slow", "status"), [(5, "gap"), (1.4, "gap"), (1, "no_gap"), (0.3, "reversed")])
def test_the_sides_are_told_apart(slow, status):
    assert gap_of(slow).status == status


def test_a_large_gap_on_a_quiet_host_takes_three_rounds():
    gap = gap_of(5, noise=machines.quiet)
    assert len(gap.pairs) == 3
    assert gap.verdict.ratio == pytest.approx(5, rel=0.01)


def test_no_gap_comes_with_the_interval_that_rules_one_out():
    gap = gap_of(1, noise=machines.silent)
    assert (gap.status, gap.verdict.word) == ("no_gap", "same")
    assert gap.verdict.interval[1] < 1.25


def test_a_gap_below_min_gap_is_no_gap():
    assert gap_of(1.4, noise=machines.quiet, min_gap=2).status == "no_gap"


def test_recorded_noise_neither_makes_a_gap_nor_hides_one():
    for seed in range(30):
        assert gap_of(1, noise=machines.recorded, seed=seed).status in ("no_gap", "inconclusive")
        assert gap_of(2, noise=machines.recorded, seed=seed).status == "gap"


@pytest.mark.parametrize(("budget", "rounds"), [(0, 0), (3, 1)])
def test_a_spent_budget_keeps_the_whole_rounds(budget, rounds):
    gap = gap_of(5, budget=budget)
    assert (gap.status, len(gap.pairs)) == ("inconclusive", rounds)
    assert "cut short" in gap.reason


def test_a_side_that_fails_is_named():
    assert gap_of(None).reason == "The slow side did not run."
