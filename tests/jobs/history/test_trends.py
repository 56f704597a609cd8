from datetime import date

import pytest

from envlag.differences.kinds import describe
from envlag.jobs.history import view
from envlag.jobs.history.trends import from_early_text, trace
from envlag.model.difference import Difference
from tests.jobs.nightly.made_up_nights import SCIPY, host, night


def traced(nights, last=None):
    return trace(nights, lambda cell, scenario: True, last, {})


def marks(nights):
    (trend,) = traced(nights).trends
    return [dict(point.marks) for point in trend.points]


def doubled(**after):
    return [night(n) if n < 10 else night(n, 2.0, **after) for n in range(20)]


def test_a_step_is_dated_and_set_beside_the_driver_that_came_with_it():
    history = traced(doubled(host=host(driver="570")))
    (step,) = history.trends[0].steps
    assert (step.at.visit.day, *step[1:]) == (date(2025, 3, 11), 1, 2, ("driver none -> 570",))
    assert [event.text for event in view.host_events(history)] == [
        "step of 2.0x in train in mkl, near driver none -> 570",
        "driver none -> 570",
    ]


@pytest.mark.parametrize(
    "other",
    [
        {"host": host("bbbbbbbb")},
        {"runtime": "local"},
        {"accepted": "a2"},
        {"code": "c2"},
        {"unit": "s/step"},
        {"metric": "memory"},
    ],
)
def test_times_that_cannot_be_compared_make_no_step(other):
    trends = traced(doubled(**other)).trends
    assert [step for trend in trends for step in trend.steps] == []
    assert [stretch.cost for trend in trends for stretch in trend.stretches] == [1, 2]


def test_a_step_on_one_of_two_hosts_that_take_turns_is_that_hosts_alone():
    nights = [
        night(n, 3.0, host=host("bbbbbbbb", cpu="B")) if n % 2 else night(n, 1.0 if n < 20 else 1.5)
        for n in range(40)
    ]
    (step,) = traced(nights).trends[0].steps
    assert (step.at.visit.machine.host, step.before, step.after) == ("aaaaaaaa", 1, 1.5)
    assert [each for each in marks(nights) if each] == [{"host": ("first night on this host", "CPU A -> B")}]


def test_a_slower_package_is_a_cause_and_no_step():
    nights = [night(n) if n < 10 else night(n, ratio=5, causes=(SCIPY,)) for n in range(20)]
    assert traced(nights).trends[0].steps == []
    assert marks(nights)[10] == {"cause": ("scipy 1.14.1 -> 1.15.0",)}


def test_a_package_is_marked_on_the_night_that_it_changes():
    assert marks(
        [
            night(0),
            night(1, lock="l1", changes=("a 1 -> 2",)),
            night(2, None, lock=None, host=None, status="broken", code="", problem="No b.\nA log"),
            night(3, lock="l2", changes=("a 1 -> 2", "b 1 -> 2")),
            night(4, lock="l3", changes=("b 1 -> 3",)),
            night(5, accepted="l3", lock="l3", code="c2"),
        ]
    ) == [
        {},
        {"packages": ("a 1 -> 2",)},
        {"problem": ("No b.",)},
        {"packages": ("b 1 -> 2",)},
        {"packages": ("b 1 -> 3", "a 1 -> 2 was undone")},
        {"accepted": ("another lock was accepted",), "code": ("the scenario changed",)},
    ]


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("scipy 1.14.1 -> 1.15.0", ("package", "scipy", "1.14.1", "1.15.0")),
        ("six absent -> 1.0 (pip)", ("package", "six", None, "1.0 (pip)")),
        ('MODE a b -> ""', ("env", "MODE", "a b", "")),
        ("mode unset -> x", ("env", "mode", None, "x")),
        ("BLAS mkl -> netlib", ("blas", "blas", "mkl", "netlib")),
        ("Python 3.11.9 -> 3.12.1", ("python", "python", "3.11.9", "3.12.1")),
        ("limit shm 1g -> unset", ("limit", "shm", "1g", None)),
        ("parameter size 1 -> 4", ("param", "size", "1", "4")),
        ("limit 1.0 -> 2.0", ("package", "limit", "1.0", "2.0")),
    ],
)
def test_an_early_nights_text_is_the_difference_that_a_later_one_stores(text, changed):
    assert from_early_text(text) == changed
    assert describe(Difference(**dict(zip(Difference.model_fields, changed, strict=True)))) == text
    nights = [night(0, lock="l", changes=(text,)), night(1, lock="l", differences=(changed,))]
    assert marks(nights) == [{"packages": (text,)}, {}]


def test_a_value_that_holds_an_arrow_moves_on_like_any_other():
    nights = [night(n, lock=to, differences=(("env", "A", "1", to),)) for n, to in enumerate(["x -> y", "z"])]
    assert marks(nights)[1] == {"packages": ("A 1 -> z",)}


def test_a_replayed_night_does_not_take_todays_kernel_into_the_past():
    new = host(kernel="6.9")
    replay = night(9, host=new, as_of=date(2024, 1, 1))
    assert marks([replay, night(0), night(1, host=new)]) == [{}, {}, {"host": ("kernel 6.8 -> 6.9",)}]


def test_shards_make_one_night_and_a_second_run_makes_another():
    history = traced([night(0), night(0.01, name="blis"), night(0.5), night(1), night(1.01, name="blis")])
    assert history.nights == 3
    assert [[point.visit.slot for point in trend.points] for trend in history.trends] == [[0, 1, 2], [0, 2]]


def test_earlier_nights_still_count_when_only_the_last_are_shown():
    (trend,) = traced(doubled(), last=11).trends
    assert (len(trend.points), len(trend.steps)) == (11, 1)


def test_a_cell_that_left_the_matrix_is_not_todays_news():
    history = traced([night(0, ratio=3, name="gone"), night(1), night(2)])
    assert view.headline(history).whole == "Nothing is slower than its accepted lock."


def test_goes_at_another_cell_do_not_push_a_regression_out_of_the_headline():
    nights = [night(0, name="gone", ratio=9), night(1), night(2, ratio=5), *[night(2, name="other")] * 4]
    assert (
        view.headline(traced(nights)).whole
        == "train in mkl is 5.0x slower than its accepted lock since 2025-03-03."
    )
