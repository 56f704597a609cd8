from collections import Counter
from itertools import islice
from random import Random

import pytest

from benchmarks import machines
from benchmarks.hunts import Machine, calm, gap_rounds
from envlag.stats.gap import best_estimate, judge_gap, kept_by_copies, step_share


def gap_of(slow, *, noise=calm, seed=0, min_gap=1.25):
    return gap_rounds(Machine(lambda mix: slow if mix else 1, noise, seed), frozenset("ab"), seed, min_gap)[0]


def rounds(ratio, random, count):
    return list(islice(machines.rounds(machines.recorded, random, lambda: ratio), count))


@pytest.mark.parametrize(("slow", "status"), [(5, "gap"), (1.4, "gap"), (1, "no_gap"), (0.3, "reversed")])
def test_the_sides_are_told_apart(slow, status):
    assert gap_of(slow).status == status


def test_a_large_gap_on_a_quiet_host_takes_three_rounds():
    verdict = gap_of(5, noise=machines.quiet).verdict
    assert (verdict.rounds, verdict.ratio) == (3, pytest.approx(5, rel=0.01))


def test_no_gap_comes_with_the_interval_that_rules_one_out():
    gap = gap_of(1, noise=machines.silent)
    assert (gap.status, gap.verdict.word) == ("no_gap", "same")
    assert gap.verdict.interval[1] < 1.25


def test_a_gap_below_min_gap_is_no_gap_and_still_slower():
    gap = gap_of(1.4, noise=machines.quiet, min_gap=2)
    assert (gap.status, gap.verdict.word) == ("no_gap", "slower")


def test_a_gap_past_the_margin_is_seldom_called_the_same():
    words = Counter(gap_of(1.13, noise=machines.normal, seed=seed).verdict.word for seed in range(200))
    assert words["same"] <= 2


def test_recorded_noise_neither_makes_a_gap_nor_hides_one():
    for seed in range(30):
        assert gap_of(1, noise=machines.recorded, seed=seed).status in ("no_gap", "too_noisy")
        assert gap_of(2, noise=machines.recorded, seed=seed).status == "gap"


def test_later_rounds_leave_the_answer_and_improve_the_estimate():
    pairs = [(1, 3), (1, 3.01), (1, 2.99), *[(1, 2), (1, 2.1)] * 6]
    gap = judge_gap(pairs)
    assert gap == judge_gap(pairs[:3]) and judge_gap(pairs[:2]).status == "open"
    best = best_estimate(gap.verdict, pairs)
    assert (best.word, best.rounds, best.ratio) == ("slower", 15, pytest.approx(2.21, abs=0.01))


def test_noise_seldom_makes_faithful_copies_lose_the_gap_and_a_real_loss_is_seen():
    random = Random(0)
    faithful = [kept_by_copies(rounds(1.8, random, 8), rounds(1.8, random, 8)) for _ in range(300)]
    assert sum(share < 1 for share in faithful) <= 6
    lost = [kept_by_copies(rounds(4, random, 8), rounds(1, random, 8)) for _ in range(100)]
    assert sum(share < 0.3 for share in lost) >= 95


@pytest.mark.parametrize(("step", "is_part"), [(4, False), (2, True)])
def test_a_step_counts_as_part_of_a_gap_when_it_is_and_seldom_otherwise(step, is_part):
    def verdict(ratio, random):
        pairs = rounds(ratio, random, 6)
        return best_estimate(judge_gap(pairs).verdict, pairs)

    shares = [step_share(verdict(step, each), verdict(4, each)) for each in map(Random, range(100))]
    assert sum((share < 1) == is_part for share in shares) >= 90 + 8 * (not is_part)
