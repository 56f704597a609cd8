from random import Random

import pytest

from benchmarks import advice, landscapes, machines
from benchmarks.landscapes import setting
from envlag.jobs.advise.search import Attempt, Search
from envlag.model.errors import OutOfBudget

SETTINGS = [setting("workers", 1, [1, 2, 4, 8]), setting("mode", "a", ["a", "b", "c"])]


def bowl(point):
    """Best at 4 workers in mode b."""
    return (4, 2.5, 1.5, 2)[point[0]] * (1, 0.6, 2)[point[1]]


def searched(measure, settings=SETTINGS):
    return advice.simulate(Search(settings), measure)


def test_finds_the_best_and_confirms_it_on_rounds_that_the_search_did_not_see():
    search = searched(lambda point, round: bowl(point))
    assert search.winner() == (2, 1)
    verdict = search.verdict((2, 1))
    assert (verdict.word, verdict.ratio) == ("faster", pytest.approx(0.9 / 4))
    rounds = [launch for launch in search.launches if launch.round]
    assert search.launches[-len(rounds) :] == rounds and len(rounds) == 4 * verdict.rounds
    assert {launch.point for launch in rounds} == {(0, 0), (2, 0), (0, 1), (2, 1)}


def test_a_clear_loser_is_not_launched_again():
    search = searched(lambda point, round: bowl(point))
    losers = [launch.point for launch in search.launches if launch.point[1] == 2]
    assert 0 < len(losers) == len(set(losers)) < 4


def test_a_winner_that_was_only_lucky_is_given_up_early():
    search = searched(lambda point, round: 1.0 if round else bowl(point))
    assert search.advised() is None
    winner = search.winner()
    assert search.verdict(winner).word == "inconclusive" and search.is_hopeless(winner)
    assert search.verdict(winner).rounds == 4


def test_a_gain_inside_the_margin_is_not_worth_confirming():
    search = searched(lambda point, round: 0.95 if point[1] == 1 else 1.0)
    assert search.winner() is None and not any(launch.round for launch in search.launches)


def test_a_value_that_never_runs_is_dropped():
    search = searched(lambda point, round: None if point[1] == 1 else bowl(point))
    assert search.winner() == (2, 0)
    assert 1 <= len(search.failed) <= 3


def test_a_winner_that_fails_while_being_confirmed_gives_way_to_the_next():
    search = searched(lambda point, round: None if round and point == (2, 1) else bowl(point))
    assert search.winner() == (3, 1) and search.verdict((3, 1)).word == "faster"


def test_nothing_is_searched_from_a_start_that_fails():
    search = searched(lambda point, round: None)
    assert len(search.launches) == 1 and search.winner() is None and not search.ratios()


def test_a_change_that_does_nothing_does_not_ride_along():
    assert searched(lambda point, round: (4, 2.5, 1.5, 2)[point[0]]).winner() == (2, 0)


def test_a_change_that_helped_only_in_the_search_is_dropped_and_the_rest_is_confirmed_anew():
    search = searched(lambda point, round: bowl((point[0], 0) if round else point))
    assert search.advised() == (2, 0)
    assert {launch.point for launch in search.launches[-6:]} == {(0, 0), (2, 0)}
    assert search.verdict((2, 0)).rounds == 3


def test_a_change_that_only_made_up_for_a_dropped_one_goes_too():
    settings = [setting(name, 0, [1]) for name in ("fast", "workers", "threads")]

    def measure(point, round):
        fast, workers, threads = point
        crowded = 2 if workers and not threads else 1
        return (1 - fast / 2) * crowded * (1 if round else 0.8**workers * 0.8**threads)

    search = searched(measure, settings)
    assert (1, 1, 1) in {launch.point for launch in search.launches if launch.round}
    assert search.advised() == (1, 0, 0)


@pytest.mark.parametrize("alone", [1.0, 1.5, None], ids=["idle", "slower", "fails"])
def test_changes_that_help_only_together_stay_together(alone):
    settings = [setting(name, 0, [1]) for name in "ab"]
    launches = [Attempt(point, None, cost) for point, cost in [((0, 0), 1), ((1, 1), 0.5)] * 6]
    search = Search(settings, launches=launches)
    advice.simulate(search, lambda point, round: (1, alone, 0.5)[sum(point)])
    assert search.advised() == (1, 1)


def test_nothing_is_advised_while_a_change_is_not_shown_to_help():
    search = searched(lambda point, round: bowl(point))
    search.launches = [each for each in search.launches if not (each.round and each.point == (2, 0))]
    assert search.verdict((2, 1)).word == "faster"
    assert search.advised() is None and search.next_round() == [(2, 1), (2, 0)]


@pytest.mark.parametrize("stop", [1, 7, 19])
def test_a_search_that_is_resumed_makes_the_same_launches(stop):
    def measuring(search, most=None):
        def measure(point, round):
            if most and len(search.launches) >= most:
                raise OutOfBudget
            return bowl(point) * Random(len(search.launches)).lognormvariate(0, 0.05)

        return measure

    whole, first = Search(SETTINGS), Search(SETTINGS)
    advice.simulate(whole, measuring(whole))
    stop = min(stop, sum(launch.round is None for launch in whole.launches) + 2)
    with pytest.raises(OutOfBudget):
        advice.simulate(first, measuring(first, stop))
    assert len(first.launches) == stop
    second = Search(SETTINGS, launches=list(first.launches))
    advice.simulate(second, measuring(second))
    assert [each for each in second.launches if not each.round] == [
        each for each in whole.launches if not each.round
    ]
    assert second.verdict(whole.winner()).word == "faster"


@pytest.mark.slow
def test_with_real_noise_it_is_near_the_best_for_a_fraction_of_the_grid():
    runs = [advice.play(landscapes.training, machines.recorded, seed) for seed in range(20)]
    assert sum(run.miss <= 1.1 for run in runs) >= 16
    assert sum(run.share <= 1 / 3 for run in runs) >= 16
    assert sum(run.idle for run in runs) <= 1


@pytest.mark.slow
def test_noise_alone_gets_no_advice():
    assert not any(advice.play(landscapes.flat, machines.recorded, seed).advised for seed in range(10))


def test_a_value_that_fails_only_in_some_company_is_still_found():
    settings = [setting("workers", 1, [1, 2, 4, 8]), setting("envs", 1, [1, 4, 16]), SETTINGS[1]]

    def measure(point, round):
        return None if point[:2] == (3, 2) else (8, 4, 2, 1)[point[0]] * (2, 1, 0.8)[point[1]]

    assert searched(measure, settings).winner() == (3, 1, 0)
