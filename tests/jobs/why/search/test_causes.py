import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from benchmarks import machines
from benchmarks.hunts import Machine, calm, gap_rounds, keys, median_launches, right, simulate, wrong
from envlag.jobs.why.search.confirm import Arms, apportion
from envlag.jobs.why.search.hunt import hunt
from envlag.jobs.why.search.ledger import FAST, Launchable, Ledger, Mix
from envlag.jobs.why.search.locate import Pair

RANKED = keys(20)


def search(cost, *, requires=None, noise=calm, seed=0, budget=300, ranked=RANKED):
    _, pairs = gap_rounds(Machine(cost, noise, seed), Mix(ranked), seed)
    return hunt(Machine(cost, noise, seed + 1, budget), pairs, ranked, requires or {}, seed=seed)


def slow_with(*causes):
    return lambda mix: 5 if mix >= set(causes) else 1


def named(found):
    return {cause.key for cause in found.confirmed.causes} if found.confirmed else set()


@pytest.mark.parametrize(("key", "most"), [("d0", 12), ("d19", 16)])
def test_one_large_cause_takes_few_launches_wherever_it_ranks(key, most):
    found = search(slow_with(key), noise=machines.quiet)
    assert (named(found), found.suspects, found.confirmed.remainder.word) == ({key}, (), "same")
    assert len(found.path) <= most


def test_a_single_difference_is_still_confirmed():
    found = search(slow_with("d0"), ranked=["d0"])
    assert named(found) == {"d0"}
    assert {step.purpose for step in found.path} == {"confirm"}


def test_unequal_causes_get_their_linear_shares_and_fresh_arms():
    found = search(lambda mix: 1 + 4 * ("d7" in mix) + ("d2" in mix), noise=machines.quiet)
    assert [(cause.key, cause.only_with) for cause in found.confirmed.causes] == [("d7", ()), ("d2", ())]
    assert [cause.weight for cause in found.confirmed.causes] == pytest.approx([0.8, 0.2], abs=0.03)
    arms = {(arm.role, arm.key): arm for arm in found.confirmed.arms}
    fresh = Counter(step.mix for step in found.path if step.purpose == "confirm")
    expected = {
        ("fast_with", None): 6,
        ("slow_without", None): 1,
        ("left_out", "d7"): 2,
        ("left_out", "d2"): 5,
    }
    for role, ratio in expected.items():
        assert arms[role].ratio == pytest.approx(ratio, rel=0.03)
        assert arms[role].rounds == fresh[arms[role].mix] >= 2


def test_a_cause_that_drowns_beside_a_large_one_is_named():
    assert named(search(lambda mix: 1 + 29 * ("d1" in mix) + ("d9" in mix))) == {"d1", "d9"}


def test_changes_slow_only_together_name_each_other_and_no_third():
    found = search(lambda mix: 1 + 3 * ({"d3", "d11"} <= mix) + 2 * ("d6" in mix))
    partners = {cause.key: cause.only_with for cause in found.confirmed.causes}
    assert partners == {"d3": ("d11",), "d11": ("d3",), "d6": ()}


def test_a_difference_that_speeds_things_up_is_no_cause():
    assert named(search(lambda mix: slow_with("d8")(mix) * (0.7 if "d1" in mix else 1))) == {"d8"}


@pytest.mark.parametrize("noise", [calm, machines.recorded])
def test_causes_that_hide_each_other_are_both_named_and_undone_together(noise):
    for seed in range(6):
        found = search(lambda mix: 3 if mix & {"d2", "d9"} else 1, noise=noise, seed=seed).confirmed
        assert {cause.key: cause.undo_with for cause in found.causes} == {"d2": ("d9",), "d9": ("d2",)}
        assert found.arm("slow_without").mix == set(RANKED) - {"d2", "d9"}


def test_a_difference_that_is_only_slow_without_its_partner_is_no_cause():
    found = search(lambda mix: 5 if "d9" in mix or ("d1" in mix and "d14" not in mix) else 1)
    assert named(found) == {"d9"}


def test_a_small_cause_beside_a_huge_one_is_named():
    found = search(lambda mix: 1 + 20 * ("d1" in mix) + 0.4 * ("d9" in mix))
    assert named(found) == {"d1", "d9"}


def test_what_is_too_small_to_chase_is_said_to_remain():
    found = search(lambda mix: 1 + 20 * ("d1" in mix) + 0.18 * ("d9" in mix), noise=machines.quiet)
    left = found.confirmed.remainder
    assert (named(found), left.word, left.ratio) == ({"d1"}, "slower", pytest.approx(1.18, rel=0.02))


def test_a_difference_that_makes_the_slow_side_faster_is_named_as_that():
    found = search(lambda mix: (6 if "d8" in mix else 1) * (0.4 if "d1" in mix else 1), noise=machines.quiet)
    assert (named(found), found.confirmed.remainder.word) == ({"d8"}, "faster")
    assert found.opposed == (("d1", pytest.approx(2.5, rel=0.03)),)


def test_a_small_cause_hidden_by_a_large_one_is_a_suspect_beside_it():
    found = search(lambda mix: 10 if "d2" in mix else 2 if "d9" in mix else 1, noise=machines.quiet)
    assert "d2" in named(found)
    assert "d9" in named(found) | set(found.suspects)


@pytest.mark.parametrize("count", [12, 200])
def test_a_gap_spread_over_everything_is_called_that(count):
    found = search(lambda mix: 3 ** (len(mix) / count), ranked=keys(count), budget=120)
    assert (found.confirmed, found.obstacle) == (None, "spread")


@pytest.mark.parametrize(("key", "carries"), [("d0", {"d5", "d9"}), ("d9", set())])
def test_only_closed_mixes_are_launched_and_what_is_carried_is_not_blamed(key, carries):
    requires = {"d0": Mix(["d5", "d9"]), "d5": Mix(["d9"])}
    found = search(slow_with(key), requires=requires)
    assert [(cause.key, set(cause.carries)) for cause in found.confirmed.causes] == [(key, carries)]
    assert all(requires.get(each, Mix()) <= step.mix for step in found.path for each in step.mix)


@pytest.mark.parametrize(("key", "carries"), [("d1", ("d14",)), ("d14", ()), ("d6", ())])
def test_mixes_that_do_not_install_are_stepped_round_and_tried_once(key, carries):
    found = search(lambda mix: None if "d1" in mix and "d14" not in mix else slow_with(key)(mix))
    assert [(cause.key, cause.carries) for cause in found.confirmed.causes] == [(key, carries)]
    assert set(Counter(step.mix for step in found.path if step.cost is None).values()) == {1}


def test_keys_that_cannot_be_parted_stay_suspects():
    found = search(lambda mix: None if ("d1" in mix) != ("d14" in mix) else slow_with("d1")(mix))
    assert (found.obstacle, set(found.suspects)) == ("unknown_mixes", {"d1", "d14"})


def test_no_cause_is_named_when_no_mix_runs():
    found = search(lambda mix: {0: 1, 20: 5}.get(len(mix)))
    assert (found.obstacle, set(found.suspects)) == ("unknown_mixes", set(RANKED))


def test_launches_that_fail_now_and_then_are_survived():
    for seed in range(10):
        random = Random(seed)

        def flaky(mix, random=random):
            return None if 0 < len(mix) < 20 and random.random() < 0.15 else slow_with("d6")(mix)

        assert named(search(flaky, seed=seed)) == {"d6"}


def test_a_spent_budget_leaves_the_cause_among_ever_fewer_suspects():
    needed = len(search(slow_with("d12"), noise=machines.quiet).path)
    cut = [search(slow_with("d12"), noise=machines.quiet, budget=budget) for budget in range(needed)]
    assert all(
        found.obstacle == "budget" and "d12" in found.suspects and not found.confirmed for found in cut
    )
    assert (cut[0].suspects, cut[-1].suspects) == (tuple(RANKED), ("d12",))


def test_a_gap_that_has_gone_has_no_cause():
    _, pairs = gap_rounds(Machine(slow_with("d0"), calm, 0), Mix(RANKED), 0)
    found = hunt(Machine(lambda mix: 1, machines.recorded, 0), pairs, RANKED, {}, seed=0)
    assert not found.confirmed
    assert "did not show again" in found.reason


def test_a_host_that_slows_down_after_the_gap_does_not_mislead():
    _, pairs = gap_rounds(Machine(slow_with("d9"), calm, 0), Mix(RANKED), 0)
    found = hunt(Machine(lambda mix: 3 * slow_with("d9")(mix), calm, 1), pairs, RANKED, {}, seed=0)
    assert named(found) == {"d9"}


def test_another_process_makes_the_same_launches():
    script = (
        "from benchmarks.hunts import simulate\n"
        "for result in simulate(3, broken=True, differences=(20, 20)):\n"
        "    print([sorted(step.mix) for step in result.hunt.path], result.hunt.suspects)\n"
        "    print(result.hunt.confirmed and result.hunt.confirmed.causes)"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[4],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
        )
        for hash_seed in "12"
    }
    assert len(outputs) == 1


def test_recorded_noise_names_no_wrong_cause():
    results = simulate(12)
    assert wrong(results) == 0
    assert right(results) >= 0.9
    assert median_launches(results, 1) <= 35


def test_an_arm_is_set_beside_the_fast_launches_of_its_own_rounds():
    machine, confirming = Machine(lambda mix: 1.6 if "d0" in mix else 1, machines.quiet, 0), []

    def slowing_after_two_rounds(mix, purpose):
        confirming.extend([mix] * (purpose == "confirm"))
        return machine(mix) * (2.5 if len(confirming) > 6 else 1)

    _, pairs = gap_rounds(machine, Mix(RANKED), 0)
    ledger = Ledger(slowing_after_two_rounds, Mix(RANKED), pairs)
    arms = Arms(Launchable(RANKED, {}, ledger.runs), {"d0": Pair(FAST, Mix(["d0"]))})
    fresh = {mix: [] for mix in (FAST, arms.fast_with, arms.slow_without)}
    for mix in [*fresh] * 2 + [FAST, arms.fast_with] * 6:
        fresh[mix].append(ledger.sample(mix, "confirm"))
    ratios = {arm.role: arm.ratio for arm in apportion(ledger, arms, fresh, 0.1).arms}
    assert ratios["slow_without"] == pytest.approx(1, rel=0.03)
    assert ratios["fast_with"] == pytest.approx(1.6, rel=0.03)


@pytest.mark.parametrize(("second", "named"), [(1, {"d0"}), (1.5, {"d0", "d30"})])
def test_a_small_remainder_is_searched_only_if_it_shows_side_by_side(second, named):
    """The host slows down as the search begins, so single launches show a remainder either way."""
    ranked, launched = [f"d{rank}" for rank in range(50)], []

    def cost(mix):
        return (5 if "d0" in mix else 1) * (second if "d30" in mix else 1)

    def launch(mix, purpose):
        launched.append(mix)
        return cost(mix) * (1.4 if mix and len(launched) < 6 else 1)

    def side_by_side(base, mix):
        return cost(mix) / cost(base)

    found = hunt(launch, [(1, 5 * second)] * 3, ranked, {}, seed=0, side_by_side=side_by_side)
    assert {cause.key for cause in found.confirmed.causes} == named
    spared = len(launched)
    launched.clear()
    hunt(launch, [(1, 5 * second)] * 3, ranked, {}, seed=0)
    assert second > 1 or spared < len(launched)
