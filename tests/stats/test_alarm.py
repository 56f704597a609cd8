from datetime import date

import pytest

from benchmarks import machines, nights
from envlag.model.difference import Difference
from envlag.model.environment import Environment
from envlag.model.explanation import Cause
from envlag.model.lock import Lock
from envlag.model.nightly import Known, Snapshot
from envlag.model.verdict import Verdict
from envlag.stats.alarm import after_hunt, memory, rule, stacked
from envlag.store.baselines import revived, storable

DAY = date(2025, 1, 1)


def verdict(word, ratio=2.0):
    return Verdict(word=word, ratio=ratio, interval=(1, 3), confidence=0.99, rounds=4, final=True)


def cause(name):
    return Cause(difference=Difference(kind="package", name=name, before="1", after="2"), share=1)


def snapshot(**keys):
    return Snapshot(day=DAY, environment=Environment(**keys), lock=Lock(platform="linux-64", python="3.11.9"))


KNOWN = Known(
    scenario="s", metric="time", code="c", accepted="a", slow=snapshot(), since=DAY, causes=(cause("scipy"),)
)


@pytest.mark.parametrize(
    ("first", "remembered", "stages", "status", "hunt_from"),
    [
        ("same", "none", {}, "same", None),
        ("inconclusive", "other_lock", {}, "inconclusive", None),
        ("slower", "none", {"repeat": "slower"}, "regression", "accepted"),
        ("slower", "none", {"repeat": "same"}, "not_repeated", None),
        ("slower", "none", {"repeat": "inconclusive"}, "not_repeated", None),
        ("slower", "none", {"repeat": None}, "not_repeated", None),
        ("slower", "same_lock", {}, "known", None),
        ("slower", "doubted", {"repeat": "slower"}, "regression", "accepted"),
        ("slower", "other_lock", {"further": "same"}, "known", None),
        ("slower", "cause_moved", {"further": "same"}, "known", "accepted"),
        ("slower", "cause_moved", {"further": "slower", "further-repeat": "slower"}, "regression", "known"),
        ("slower", "other_lock", {"further": "faster"}, "known", "accepted"),
        ("slower", "other_lock", {"further": "slower", "further-repeat": "same"}, "known", None),
        ("slower", "other_lock", {"further": "slower", "further-repeat": None}, "known", None),
        ("slower", "other_lock", {"further": "slower", "further-repeat": "slower"}, "regression", "known"),
        ("slower", "other_lock", {"further": None, "repeat": "slower"}, "regression", "accepted"),
    ],
)
def test_an_alarm_needs_two_slower_verdicts_on_separate_trials(first, remembered, stages, status, hunt_from):
    asked = []

    def measure(stage):
        asked.append(stage)
        return stages[stage] and verdict(stages[stage])

    ruling = rule(verdict(first), measure, remembered)
    assert (ruling.status, ruling.hunt_from, asked) == (status, hunt_from, list(stages))
    assert (ruling.verdict.word == "slower") == (status in ("regression", "known"))


def test_a_known_regression_is_doubted_once_its_cause_is_gone_or_its_code_changed():
    same, held = KNOWN.slow.identity, {"package:scipy": "2", "package:idna": "9"}
    assert memory(KNOWN, "c", same, held) == "same_lock"
    assert memory(KNOWN, "c", "other", held) == "other_lock"
    assert memory(KNOWN, "c", "other", {"package:idna": "9"}) == "doubted"
    assert memory(KNOWN, "c", "other", held | {"package:scipy": "3"}) == "cause_moved"
    assert memory(KNOWN, "edited", same, held) == "doubted"


def test_the_search_settles_whether_a_doubted_regression_is_the_known_one():
    ruling = rule(verdict("slower"), lambda _: verdict("slower"), "doubted")
    assert after_hunt(ruling, [cause("scipy")], KNOWN) == "known"
    assert after_hunt(ruling, [cause("scipy"), cause("idna")], KNOWN) == "regression"
    assert after_hunt(ruling, [], KNOWN) == "regression"


def test_the_causes_of_two_regressions_share_one_gap():
    shares = [each.share for each in stacked([cause("scipy")], [cause("idna")], total=8, further=2)]
    assert shares == pytest.approx([3 / 7, 4 / 7])


def test_simulated_nights_are_quiet_and_catch_a_doubling():
    assert nights.alarmed_nights(machines.recorded, nights=100)[0] <= 1
    assert nights.alarms(2, nights=300) >= 0.99


def test_logins_are_not_stored_and_come_back_from_tonights_matrix():
    given = snapshot(
        indexes=("https://me:hunter2@example.org/simple",), channels=("https://example.org/t/abc/c",)
    )
    stored = storable(given)
    assert "hunter2" not in stored.model_dump_json() and "abc" not in stored.model_dump_json()
    assert revived(stored, given.environment) == given and stored.identity == given.identity
