import json
import math
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import machines
from benchmarks.verdicts import compare, in_turns, median_launches, share
from envlag.stats.verdict import MOST_ROUNDS, judge

DOUBLED = [(1.0, 2.02), (1.01, 2.0), (0.99, 2.0), (1.0, 1.98)]
costs = st.floats(min_value=5e-324, max_value=1e308) | st.floats(min_value=0.5, max_value=2)


def test_one_round_has_a_ratio_and_no_interval():
    verdict = judge([(1, 3)])
    assert (verdict.word, verdict.interval, verdict.confidence) == ("inconclusive", None, None)
    assert verdict.ratio == pytest.approx(3)
    assert not verdict.final


def test_two_rounds_have_an_interval_and_never_decide():
    verdict = judge(DOUBLED[:2])
    assert verdict.word == "inconclusive"
    assert verdict.interval[0] < verdict.ratio < verdict.interval[1]


def test_swapping_the_sides_turns_slower_into_faster():
    slower, faster = judge(DOUBLED), judge([(b, a) for a, b in DOUBLED])
    assert (slower.word, faster.word) == ("slower", "faster")
    assert slower.ratio * faster.ratio == pytest.approx(1)


def test_rounds_after_the_deciding_look_change_nothing():
    assert judge([*DOUBLED, (5, 1), (9, 1), (1, 1)]) == judge(DOUBLED)


def test_constant_samples_are_decided():
    assert (judge([(100, 200)] * 3).word, judge([(100, 100)] * 12).word) == ("slower", "same")
    assert judge([(100, 100)] * 12).interval == (1, 1)


def test_a_sure_gap_inside_the_margin_is_same():
    assert judge([(100, 105)] * 12).word == "same"
    assert judge([(100, 105)] * 12, margin=0.02).word == "slower"


def test_the_last_look_is_final_even_when_undecided():
    wild = [(1, 3), (3, 1)] * MOST_ROUNDS
    assert not judge(wild[: MOST_ROUNDS - 1]).final
    assert (judge(wild).word, judge(wild).final, judge(wild).rounds) == ("inconclusive", True, MOST_ROUNDS)


def test_many_comparisons_widen_the_interval():
    pairs = [(1, 1.2), (1, 0.9), (1, 1.1), (1, 1.0)]
    assert judge(pairs, comparisons=20).interval[1] > judge(pairs).interval[1]


@pytest.mark.parametrize("pairs", [[], [(0, 1)], [(1, -1)], [(1, math.nan)], [(math.inf, 1)]])
def test_costs_must_be_positive_and_finite(pairs):
    with pytest.raises(ValueError, match="positive and finite"):
        judge(pairs)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(costs, costs), min_size=2, max_size=40), st.integers(1, 10_000))
def test_every_verdict_is_finite_and_agrees_with_its_own_rounds(pairs, comparisons):
    verdict = judge(pairs, comparisons=comparisons)
    json.dumps(verdict.model_dump(), allow_nan=False)
    assert 0 < verdict.interval[0] <= verdict.ratio <= verdict.interval[1]
    assert judge(pairs[: verdict.rounds], comparisons=comparisons) == verdict


def test_a_doubled_cost_is_decided_in_few_launches_on_recorded_noise():
    verdicts = compare(machines.recorded, 2, tries=300)
    assert share(verdicts, "slower") == 1
    assert median_launches(verdicts) <= 10


@pytest.mark.parametrize("noise", [machines.recorded, machines.heavy_tailed, machines.drifting])
def test_identical_sides_are_seldom_told_apart(noise):
    assert share(compare(noise, 1, tries=400), "slower", "faster") <= 0.01


@pytest.mark.parametrize("rounds", [5, 8, MOST_ROUNDS])
def test_a_gap_as_large_as_the_margin_is_seldom_same(rounds):
    assert share(compare(machines.duet, 1.1, tries=500, rounds=rounds), "same") <= 0.02


def test_an_early_same_stands_only_until_later_rounds_speak_against_it():
    quiet = [(100, 101), (100, 99)] * 6
    said = [(each.word, each.final) for each in (judge(quiet[:n]) for n in (4, 5, 9, 12))]
    assert said == [("inconclusive", False), ("same", False), ("same", False), ("same", True)]
    assert judge([*quiet[:8], (100, 200)]).word == "inconclusive"


def test_near_equal_sides_get_a_bound():
    verdict = judge([(100, 105), (100, 111)] * 4)
    assert (verdict.word, verdict.within) == ("inconclusive", 0.13)
    assert judge([(100, 50), (100, 200)] * 4).within is None


def test_a_side_that_is_only_sometimes_slow_is_seldom_same():
    assert share(compare(machines.recorded, 2, how_often=0.2, tries=400), "same") <= 0.05


def test_in_turns_only_a_gap_far_beyond_what_launches_differ_by_is_decided_in_two_rounds():
    said = [judge([(1, gap), (1, gap * 1.01)], steps={2: 0.02}).word for gap in (4, 2, 0.25)]
    assert said == ["slower", "inconclusive", "faster"]
    assert judge([(1, 4), (1, 4.04)], steps={2: 0.5}).word == "inconclusive"


def test_in_turns_quiet_steps_give_a_bound_after_two_rounds_and_same_after_three():
    pairs = [(100, 101), (100, 99), (100, 100)]
    two, three = (judge(pairs[:rounds], steps={2: 0.01, 3: 0.01}) for rounds in (2, 3))
    assert (two.word, three.word, three.final) == ("inconclusive", "same", False)
    assert judge(pairs[:2], steps={2: 0.05}).within == 0.19
    assert judge(pairs, steps={2: 0.3, 3: 0.3}).within is None


@pytest.mark.parametrize("launches", [0.02, 0.2])
def test_steps_never_stand_in_for_how_much_launches_differ(launches):
    quiet = {"launches": launches, "steps": 0.02, "tries": 200}
    assert share(in_turns(1, 4, **quiet), "slower", "faster") <= 0.01
    assert share(in_turns(1.1, 3, **quiet), "same") <= 0.02


def test_importing_the_rule_loads_no_numpy():
    code = "import sys, envlag.stats.verdict; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
