"""Each job's keys and exit code, on stored runs. `released/` holds what release 0.1.0 printed for them."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from envlag.jobs.compare.answer import CompareAnswer, RunAnswer
from envlag.jobs.reopen import report
from envlag.jobs.why.answer import CauseKeys, WhyAnswer
from envlag.model.difference import Difference
from envlag.model.explanation import Cause, Explanation, Opposed, Releases
from envlag.model.run import Problem

STORED, RELEASED = Path(__file__).parents[1] / "store/format-1", Path(__file__).parent / "released"
UNEQUAL = Problem(name="work in MODE=slow", reason="It left early.", cell="MODE=slow", scenario="work")
SIX = Difference(kind="package", name="six", before="1.16", after="1.13")


@pytest.fixture
def stored(tmp_path):
    return lambda run: report(str(shutil.copytree(STORED / run, tmp_path / run, dirs_exist_ok=True)))


def with_result(answer, **changes):
    finished = answer._finished
    return replace(finished, run=finished.run.but(result=finished.run.result.but(**changes)))


def assert_holds(attribute, printed, released, key=""):
    """Only the sentences may be worded anew."""
    assert type(printed) is type(released), key
    if isinstance(released, dict):
        for key, value in released.items():
            inner = attribute[key] if isinstance(attribute, dict) else getattr(attribute, key)
            assert_holds(inner, printed[key], value, key)
    elif isinstance(released, list):
        for three in zip(attribute, printed, released, strict=True):
            assert_holds(*three, key)
    else:
        assert attribute == printed and (printed == released or key in ("answer", "measured")), key


@pytest.mark.parametrize("run", ["run", "why", "advise", "repro"])
def test_every_released_key_is_printed_and_is_an_attribute(stored, run):
    answer = stored(run)
    released = json.loads((RELEASED / f"{run}.json").read_text().replace("FOLDER", answer.run_dir))
    printed = json.loads(answer.to_json())
    assert_holds(answer, printed, released)
    assert {"unequal", "out_of_budget"} <= printed.keys() and not {"hosts", "host"} & printed.keys()


def test_only_a_package_has_the_keys_of_releases(stored):
    (variable,) = stored("why").causes
    assert variable.first_slow is None and "first_slow" not in variable.model_dump()
    assert CauseKeys.of(Cause(difference=SIX, share=1)).model_dump()["first_slow"] is None
    releases = Releases(last_fast="1.15", first_slow="1.14", exact=True, pinned="1.16", last_fast_ratio=1.2)
    keys = CauseKeys.of(Cause(difference=SIX, share=1, releases=releases)).model_dump()
    assert (keys["first_slow"], keys["pinned"], keys["last_fast_ratio"]) == ("1.14", "1.16", 1.2)


def test_what_a_cause_leaves_and_what_opposes_it_are_keys_and_json_gets_no_infinity(stored):
    answer = stored("why")
    found = answer._finished.run.result.explanation
    more = {"remainder": found.gap, "opposed": [Opposed(difference=SIX, ratio=2)]}
    found = found.but(explained_interval=(-math.inf, math.inf), **more)
    keys = WhyAnswer.of(with_result(answer, explanation=found)).to_dict()
    assert keys["explained_interval"] == [-1e300, 1e300]
    assert keys["remainder"] == {key: keys[key] for key in ("verdict", "ratio", "interval")}
    assert keys["opposed"] == [{"kind": "package", "name": "six", "fast": "1.16", "slow": "1.13", "ratio": 2}]


def test_compare_without_a_comparison_is_inconclusive(stored):
    measured = stored("run")
    assert CompareAnswer.of(with_result(measured)).to_dict()["candidate"] == "MODE=slow"
    answer = CompareAnswer.of(with_result(measured, comparisons=(), unequal=[UNEQUAL]))
    assert (answer.verdict, answer.ratio, answer.interval, answer.exit_code) == (
        "inconclusive",
        None,
        None,
        0,
    )
    assert "candidate" not in answer.to_dict() and answer.unequal[0].cell == "MODE=slow"
    assert [answer.failing_on([word]).exit_code for word in ("inconclusive", "faster")] == [4, 0]


@pytest.mark.parametrize(
    ("changes", "word", "code"),
    [
        ({}, "slower", 4),
        ({}, "inconclusive", 0),
        ({"failed": [UNEQUAL]}, "slower", 3),
        ({"failed": [UNEQUAL], "complete": False}, "slower", 130),
        ({"comparisons": (), "unequal": [UNEQUAL]}, "inconclusive", 4),
        (
            {"comparisons": (), "skipped": [Problem(name="work", reason="No budget.", scenario="work")]},
            "inconclusive",
            4,
        ),
        (
            {"comparisons": (), "skipped": [Problem(name="it", reason="No GPU.", cell="MODE=slow")]},
            "inconclusive",
            0,
        ),
    ],
)
def test_the_exit_code_of_a_run(stored, changes, word, code):
    assert RunAnswer.of(with_result(stored("run"), **changes)).failing_on([word]).exit_code == code


@pytest.mark.parametrize(
    ("word", "interval", "code"),
    [
        ("inconclusive", (0.9, 9), 4),
        ("inconclusive", None, 4),
        ("inconclusive", (1, 1.2), 0),
        ("same", None, 0),
    ],
)
def test_maybe_slower_is_an_undecided_gap_that_may_be_large(stored, word, interval, code):
    (comparison,) = stored("run")._finished.run.result.comparisons
    verdict = comparison.verdict.but(word=word, interval=interval)
    finished = with_result(stored("run"), comparisons=[comparison.but(verdict=verdict)])
    for kind in (RunAnswer, CompareAnswer):
        assert kind.of(finished).failing_on(["maybe_slower"]).exit_code == code


@pytest.mark.parametrize(("outcome", "code"), [("inconclusive", 4), ("no_gap", 0)])
def test_a_why_without_a_verdict_meets_inconclusive_unless_it_needed_none(stored, outcome, code):
    finished = with_result(
        stored("why"), comparisons=(), explanation=Explanation(outcome=outcome, reason="So.")
    )
    assert WhyAnswer.of(finished).failing_on(["inconclusive"]).exit_code == code


@pytest.mark.parametrize(
    ("run", "words"), [("why", {"slower"}), ("advise", {"faster"}), ("repro", {"reproduced", "slower"})]
)
def test_each_job_says_which_words_it_meets(stored, run, words):
    assert stored(run).meets() == words
