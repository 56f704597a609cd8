"""The answer of `why`, which must claim no more than was shown."""

import subprocess
import sys

import pytest

from envlag.jobs.reports import headline, write
from envlag.model.explanation import Cause, Lead, Opposed, Releases, TriedMix
from envlag.model.finding import Finding
from envlag.model.run import Problem
from tests.render.made_up import comparison, with_result
from tests.render.made_up_why import BLAS, HUNTS, OTHERS, SHAPELY, THREADS, check, hunt, one_cause
from tests.render.shown import lines
from tests.render.shown import shown as text


def verdict(word, ratio):
    return comparison(word, ratio).verdict


def test_one_cause_reads_as_gap_cause_fix_and_confirmation():
    run = one_cause(
        causes=(Cause(difference=BLAS, share=0.97, share_interval=(0.88, 1.04)),),
        remainder=verdict("same", 1.01),
        checks=(
            check("fast_with", "mix 2", 3.9).but(interval=(3.5, 4.4)),
            check("slow_without", "mix 3", 1.01),
        ),
        suspects=OTHERS,
        unswappable=("the kernel",),
    )
    hint = Finding(id="no-bytecode", summary="It has none.", fix="compile")
    assert lines(with_result(run, findings=(hint,))) == [
        "cluster is 4.1x slower than laptop (3.6x to 4.7x).",
        "Cause: BLAS openblas -> netlib. It explains 97% of the gap (88% to 100%).",
        "Undoing it closes the gap.",
        'Fix: conda install "libblas=*=*openblas"',
        "The slow environment with only that undone: out/fix.yaml",
        "confirmed with cost over laptop's interval rounds",
        "laptop with netlib 3.9x 3.5x to 4.4x 4",
        "cluster with openblas 1.01x 4",
        "17 launches, 2m02s. Report: out/report.html",
    ]


@pytest.mark.parametrize(
    ("word", "ratio", "explained", "said", "suspects"),
    [
        ("slower", 1.4, 0.95, "With it undone, a gap of 1.40x (1.26x to 1.54x) remains.", True),
        ("faster", 0.4, 1, "With it undone, cluster is 2.5x faster than laptop (2.3x to 2.8x).", False),
        ("inconclusive", 1.02, 0.6, "With it undone, cluster has 1.02x (0.92x to 1.12x) the cost of", False),
        ("inconclusive", 2, 0.6, "With it undone, cluster has 2.0x (1.8x to 2.2x) the cost of laptop.", True),
        ("same", 1, 0.6, "Undoing it closes the gap.", False),
    ],
)
def test_what_remains_is_said_as_it_was_measured(word, ratio, explained, said, suspects):
    run = one_cause(remainder=verdict(word, ratio), explained=explained, suspects=OTHERS)
    assert said in text(run) and ("lib0" in text(run)) == suspects
    assert "not matter" not in text(run) and "unexplained" not in text(run)
    assert headline(run).startswith("The cause is") == (word in ("same", "faster"))


@pytest.mark.parametrize("doubt", [{}, {"suspects": OTHERS[:1]}, {"explained": 0.6, "suspects": OTHERS[:1]}])
def test_a_run_stored_without_a_remainder_claims_nothing_about_the_other_differences(doubt):
    said = text(one_cause(**doubt))
    assert not [part for part in ("not matter", "closes", "unexplained", "lib0") if part in said]


def test_a_difference_that_works_the_other_way_is_named():
    run = one_cause(opposed=(Opposed(difference=THREADS, ratio=2.5),))
    assert "OMP_NUM_THREADS unset -> 8 makes cluster 2.5x faster." in text(run)


def test_causes_that_are_each_slow_alone_have_one_fix():
    causes = [Cause(difference=a, share=0.5, undo_with=(b,)) for a, b in ((BLAS, THREADS), (THREADS, BLAS))]
    said = text(one_cause(causes=causes))
    assert (said.count("Cause:"), said.count("Fix:")) == (2, 1)
    assert "Undo it together with OMP_NUM_THREADS unset -> 8, since each is slow alone." in said


def test_a_share_without_an_interval_is_said_to_be_rough():
    causes = [Cause(difference=each, share=share) for each, share in ((BLAS, 0.59), (THREADS, 0.4))]
    assert "It explains about 59% of the gap." in text(one_cause(causes=causes))


def test_a_confirming_mix_names_what_the_cause_carried():
    cause = Cause(difference=BLAS, share=1, carried=(THREADS,))
    run = one_cause(causes=(cause,), checks=(check("fast_with", "mix 2", 3.9),))
    assert "laptop with netlib and OMP_NUM_THREADS=8" in text(run)


def test_a_release_that_is_itself_slower_is_not_called_fast():
    releases = Releases(last_fast="1.5", first_slow="1.6", exact=True, last_fast_ratio=1.8, pinned="1.2")
    said = text(one_cause(causes=(Cause(difference=SHAPELY, share=1, releases=releases),)))
    assert "1.5 is already 1.8x slower" in said and "The fix pins 1.2" in said
    assert "Last fast" not in said


def test_a_gap_that_is_only_below_the_least_sought_is_not_the_same_speed():
    run = hunt(outcome="no_gap", gap=verdict("inconclusive", 1.13), reason="A gap of 1.25x is ruled out.")
    assert "1.13x (1.02x to 1.24x)" in headline(run)
    assert "same" not in text(run) and "lead" not in text(run)


def test_sides_that_did_unequal_work_are_not_searched():
    run = hunt(outcome="inconclusive", gap=None)
    run = with_result(run, comparisons=(), unequal=(Problem(name="cluster", reason="laptop left early."),))
    assert headline(run) == "laptop and cluster were not compared, since they did not do the same work."
    assert "laptop left early." in text(run) and "lead" not in text(run)
    run = with_result(run, explanation=run.result.explanation.but(reason="laptop left early."))
    assert text(run).count("laptop left early.") == 1


def test_without_a_cause_the_strongest_lead_is_printed_as_it_is_charted(tmp_path):
    leads = [Lead(difference=each, reasons=("it is imported",)) for each in (SHAPELY, OTHERS[0])]
    run = hunt(outcome="inconclusive", leads=leads, suspects=OTHERS[:1])
    assert lines(run)[1:3] == [
        "Strongest lead, not proven:"
        " In the profiles, libblas grew most: 0.00 s in laptop, 7.00 s in cluster.",
        "lib0 1.0 -> 2.0: it is imported.",
    ]
    assert "0.00 s → 7.00 s" in write(run, tmp_path).read_text()


def test_no_hint_is_about_a_package_that_the_profile_never_saw_imported():
    hints = [
        Finding(id=name, summary="Seen.", fix="") for name in ("pure-python-msgpack", "too-many-threads")
    ]
    said = text(with_result(hunt(outcome="inconclusive"), findings=hints))
    assert "too-many-threads" in said and "msgpack" not in said


def test_causes_that_are_slow_only_together_say_so_and_each_mix_is_listed_once():
    said = text(HUNTS["together"]())
    for part in (
        "slow only together with OMP_NUM_THREADS unset -> 8",
        "only be installed with lib0",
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
        checks=(check("control", "mix 1", 1.02, BLAS),), mixes=(TriedMix(cell="mix 1", taken=("a",)),)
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
    assert {
        "laptop with shapely 2.1.1 and netlib's dependencies, without netlib 2.0x 4",
        "laptop with netlib's dependencies, without netlib 1.13x 4",
    } <= set(lines(run))


def test_memory_is_never_slow():
    releases = Releases(last_fast="1", first_slow="2", exact=True, newest="3", newest_speed="slow")
    cause = Cause(difference=SHAPELY, share=1, only_with=(BLAS,), releases=releases)
    run = one_cause(metric="memory", causes=(cause,), fix=None, remainder=verdict("faster", 0.5))
    assert not any(word in text(run) + headline(run) for word in ("slow", "fast"))


@pytest.mark.parametrize("kind", ["no-gap", "inconclusive", "no-search", "killed"])
def test_without_a_confirmed_cause_none_is_named(kind):
    run = HUNTS[kind]()
    assert "Cause:" not in text(run) and "Fix:" not in text(run)
    assert not run.result.explanation or run.result.explanation.reason in text(run)


def test_an_open_hunt_lists_suspects_as_unproven_and_what_cannot_be_swapped():
    said = text(HUNTS["inconclusive"]())
    assert "not proven" in said
    assert "and 5 more" in said
    assert "the system's libraries" in said


def test_the_headline_leads_with_the_cause_and_with_its_share_where_that_is_not_all():
    assert headline(one_cause()).startswith("The cause is BLAS openblas -> netlib. cluster is 4.1x slower")
    assert headline(one_cause(explained=0.6)).startswith("60% of the gap comes from BLAS")


def test_the_answer_imports_nothing_heavy():
    code = "import sys, envlag.jobs.reports; print({'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_gap_that_was_measured_under_contention_says_so_first():
    run = one_cause()
    run = with_result(run, comparisons=(run.result.comparisons[0].but(contended=True),))
    assert lines(run)[0].endswith(", while other programs were taking cores.")
