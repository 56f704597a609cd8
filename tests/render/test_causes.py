"""The answer of `why`, which must claim no more than was shown."""

import subprocess
import sys

import pytest

from envlag.model.explanation import Cause, Releases, TriedMix
from envlag.render.causes import answer, arms
from envlag.render.sentences import headline
from tests.render.made_up_why import BLAS, HUNTS, OTHERS, SHAPELY, check, one_cause


def text(run):
    return "\n".join(line for line, _ in answer(run))


def test_one_cause_reads_as_gap_cause_confirmation_and_fix():
    assert [pair for pair in answer(one_cause()) if pair[0]] == [
        ("cluster is 4.1x slower than laptop (3.6x to 4.7x).", "headline"),
        ("Cause: BLAS openblas -> netlib. It explains 97% of the gap.", "cause"),
        ("41 other differences do not matter.", "plain"),
        ("Confirmed against laptop:", "plain"),
        ("  laptop with netlib      3.9x slower", "plain"),
        ("  cluster with openblas   1.01x", "plain"),
        ('Fix:   conda install "libblas=*=*openblas"', "fix"),
    ]


@pytest.mark.parametrize("doubt", [{"suspects": OTHERS[:1]}, {"explained": 0.6}])
def test_other_differences_are_not_cleared_while_there_is_doubt(doubt):
    said = text(one_cause(**doubt))
    assert "not matter" not in said
    assert "left unexplained" in said


def test_causes_that_are_slow_only_together_say_so_and_each_mix_is_listed_once():
    said = text(HUNTS["together"]())
    for part in (
        "slow only together with OMP_NUM_THREADS unset -> 8",
        "coupled with lib0",
        "needs lib1",
        "Last fast release: 2.0.7. First slow release: 2.1.0.",
        "2.0.8 does not install",
        "The newest release, 2.2, is fast.",
    ):
        assert part in said
    assert said.count("1.02x") == 1


def test_a_wide_bracket_names_no_first_slow_release():
    releases = Releases(last_fast="1", first_slow="5", exact=False, newest="6", newest_speed="unknown")
    said = text(one_cause(causes=(Cause(difference=SHAPELY, share=1, releases=releases),)))
    assert "First slow" not in said
    assert "6, could not be judged" in said


def test_a_control_says_whether_it_holds_the_cause():
    run = one_cause(
        checks=(check("control", "mix 1", 1, BLAS),), mixes=(TriedMix(cell="mix 1", taken=("a",)),)
    )
    assert "control without netlib" in text(run)


def test_an_arm_that_keeps_what_a_cause_needs_is_not_called_alone():
    run = one_cause(
        causes=(Cause(difference=BLAS, share=0.5, carried=OTHERS[:1]), Cause(difference=SHAPELY, share=0.5)),
        checks=(check("left_out", "mix 1", 2, BLAS), check("control", "mix 2", 1.13, BLAS)),
        mixes=(
            TriedMix(cell="mix 1", taken=(SHAPELY.key, OTHERS[0].key)),
            TriedMix(cell="mix 2", taken=(OTHERS[0].key,)),
        ),
    )
    assert [(arm.label, arm.effect) for arm in arms(run)] == [
        ("laptop with shapely 2.1.1 and what netlib needs", "2.0x slower"),
        ("laptop with only what netlib needs", "1.13x"),
    ]


def test_memory_is_never_slow():
    releases = Releases(last_fast="1", first_slow="2", exact=True, newest="3", newest_speed="slow")
    cause = Cause(difference=SHAPELY, share=1, only_with=(BLAS,), releases=releases)
    run = one_cause(metric="memory", causes=(cause,))
    assert not any(word in text(run) + headline(run) for word in ("slow", "fast"))


@pytest.mark.parametrize("kind", ["no-gap", "inconclusive", "no-search", "killed"])
def test_without_a_confirmed_cause_none_is_named(kind):
    run = HUNTS[kind]()
    assert {style for _, style in answer(run)} <= {"headline", "plain"}
    assert not run.result.explanation or run.result.explanation.reason in text(run)


def test_an_open_hunt_lists_suspects_as_unproven_and_what_cannot_be_swapped():
    said = text(HUNTS["inconclusive"]())
    assert "not proven" in said
    assert "and 2 more" in said
    assert "the system's libraries" in said


def test_the_headline_leads_with_the_cause_and_with_its_share_where_that_is_not_all():
    assert headline(one_cause()).startswith("The cause is BLAS openblas -> netlib. cluster is 4.1x slower")
    assert headline(one_cause(explained=0.6)).startswith("60% of the gap comes from BLAS")


def test_the_answer_imports_nothing_heavy():
    code = "import sys, envlag.render.causes; print({'jinja2', 'rich', 'yaml', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
