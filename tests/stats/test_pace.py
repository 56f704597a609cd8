from itertools import accumulate
from random import Random

import pytest

from envlag.stats.pace import Pace, Race, step_errors


def launch(steps, start=1.0, is_wall_time=True):
    splits = dict(enumerate(accumulate(steps, initial=start), 1))
    return Pace(sum(steps) + start * is_wall_time, splits, is_wall_time)


def so_far(pace, marks):
    return {mark: seconds for mark, seconds in pace.splits.items() if mark <= marks}


def test_the_steps_show_the_noise_of_their_sum():
    random = Random(0)

    def noisy():
        return launch([random.lognormvariate(0, 0.1) for _ in range(8)], is_wall_time=False)

    assert step_errors([(noisy(), noisy()) for _ in range(30)])[30] == pytest.approx(0.05, rel=0.15)


def test_a_stretch_that_is_slower_in_every_round_is_no_noise():
    pair = launch([1] * 8), launch([1] * 4 + [3] * 4)
    assert step_errors([pair] * 3) == {2: pytest.approx(0), 3: pytest.approx(0)}


def test_few_steps_or_unequal_marks_show_nothing():
    assert step_errors([(launch([1] * 3), launch([1] * 3))] * 3) == {}
    assert step_errors([(launch([1] * 8), launch([1] * 9))] * 3) == {}
    assert Race.of([(launch([1] * 8), launch([4] * 9))]) is None


@pytest.mark.parametrize("is_wall_time", [True, False])
@pytest.mark.parametrize("step", [1.1, 3.8])
def test_a_launch_that_keeps_pace_with_a_side_is_projected_to_its_own_cost(step, is_wall_time):
    race = Race.of([(launch([1] * 10, 1, is_wall_time), launch([4] * 10, 1, is_wall_time))])
    mix = launch([step] * 10, 5, is_wall_time)
    assert race.projected(so_far(mix, 3)) is None
    assert race.projected(so_far(mix, 4)) == pytest.approx(mix.cost)


def test_a_launch_between_the_sides_runs_on():
    race = Race.of([(launch([1] * 10), launch([4] * 10))])
    assert not any(race.projected(so_far(launch([2] * 10), marks)) for marks in race.marks)


def test_nothing_is_projected_before_a_late_slowdown_has_shown():
    fast, slow = launch([1] * 10), launch([2] * 6 + [20] * 4)
    assert not any(Race.of([(fast, slow)]).projected(so_far(fast, marks)) for marks in range(1, 9))
