"""The answer of `run` and `compare`."""

from xml.etree import ElementTree

import pytest

from envlag.jobs.reports import headline, write, write_cluster
from envlag.model.finding import Finding
from envlag.model.run import Problem
from envlag.model.spread import Measured, Part
from envlag.model.trial import Outcome
from envlag.render.samples import Samples
from tests.render.made_up import KINDS, MIB, comparison, made_up_run, with_result
from tests.render.shown import lines, shown


def headline_of(*comparisons, **changes):
    return headline(with_result(KINDS["empty"](), comparisons=comparisons, **changes))


def test_the_headline_leads_with_the_slowest_environment():
    assert headline_of(
        comparison("slower", 1.3, candidate="blis"),
        comparison("slower", 2.5, (2.2, 2.9)),
        comparison("slower", 6.1, scenario="kernels"),
    ) == (
        "netlib is 2.5x slower than openblas in ppo (2.2x to 2.9x), and 6.1x in kernels. blis is slower too."
    )


def test_the_headline_stays_short_with_many_cells_and_scenarios():
    many = [
        comparison("slower", 2 + s, candidate=f"c{c}", scenario=f"s{s}") for c in range(50) for s in range(9)
    ]
    assert headline_of(*many) == (
        "c0 is 2.0x slower than openblas in s0 (1.8x to 2.2x), and 3.0x to 10x in 8 other scenarios. "
        "c1, c2 and 47 others are slower too."
    )


def test_equal_environments_are_called_the_same():
    text = headline_of(comparison("same", 1), comparison("same", 1, candidate="mkl"))
    assert text == "netlib and mkl are the same speed as openblas in ppo."


def test_a_faster_environment_is_named_when_none_is_slower():
    text = headline_of(comparison("same", 1), comparison("faster", 0.5, candidate="mkl"))
    assert text.startswith("Nothing is slower than openblas. mkl is 2.0x faster")


@pytest.mark.parametrize("number", [1, 2, 5])
def test_inconclusive_is_never_called_the_same(number):
    text = headline_of(*(comparison("inconclusive", 1, candidate=f"c{i}") for i in range(number)))
    assert "inconclusive" in text
    assert "same" not in text


def test_an_open_comparison_keeps_the_headline_from_clearing_everything():
    text = headline_of(comparison("same", 1), comparison("inconclusive", 1.4, candidate="mkl"))
    assert text == "Nothing was shown to be slower than openblas. 1 of 2 comparisons is inconclusive."


def test_memory_is_never_slow_or_fast():
    words = {"a": ("slower", 2), "b": ("slower", 1.5), "c": ("faster", 0.5)}
    text = headline_of(*(comparison(*v, candidate=name, metric="memory") for name, v in words.items()))
    assert text.endswith("b uses more memory too; c uses less memory in ppo.")


def test_a_single_cell_gets_its_cost():
    assert headline(KINDS["alone"]()).startswith(
        "Only laptop was measured, so there is nothing to compare: 2.00 s in train.py"
    )


def test_failures_and_interruption_are_in_the_headline():
    failed, skipped = (Problem(name="blis", reason="crashed"),), (Problem(name="mkl", reason="Arm"),)
    text = headline_of(failed=failed, skipped=skipped, complete=False)
    assert text == "Nothing was measured. The run is unfinished; blis failed; mkl was skipped."


def costing(costs, **outcome):
    """Two cells, whose samples cost what is given, round by round."""
    run = made_up_run({"ppo": {"openblas": 1, "netlib": 1}}, rounds=len(costs["netlib"]), plain=True)
    trials = [
        trial.but(outcome=Outcome(ending="done", cost=costs[trial.cell][trial.round - 1], **outcome))
        for trial in run.trials
        if trial.round
    ]
    return with_result(run.but(trials=trials), also_compared=())


def test_the_figures_beside_a_ratio_are_of_its_own_rounds_and_divide_to_it():
    run = costing({"openblas": [1, 1, 1, 50], "netlib": [1, 1, 27, 1]})
    run = with_result(run, comparisons=(comparison("slower", 3, rounds=3),))
    assert lines(run)[1:3] == [
        "environment verdict time ratio interval rounds time time in openblas",
        "netlib slower 3.0x 2.7x to 3.3x 3 3.00 s 1.00 s",
    ]


@pytest.mark.parametrize("kind", ["quick", "rate", "memory"])
def test_every_ratio_is_one_mean_over_the_other(kind):
    run = KINDS[kind]()
    for each in run.result.comparisons + run.result.also_compared:
        ours, theirs = Samples(run).means(each)
        assert ours / theirs == pytest.approx(each.verdict.ratio)


def test_a_rate_is_shown_as_a_rate():
    run = costing({"openblas": [1 / 800] * 3, "netlib": [1 / 200] * 3}, unit="1/rate")
    head, row = lines(with_result(run, comparisons=(comparison("slower", 4, rounds=3),)))[1:3]
    assert head.endswith("cost ratio interval rounds rate rate in openblas")
    assert row.endswith(" 3 200 800")


def test_no_figure_is_broken_on_a_narrow_terminal():
    assert "0.93x to 1.04x" in shown(KINDS["quick"](), width=80)


@pytest.mark.parametrize(
    ("word", "peaks", "remarked"),
    [("slower", (100, 200), True), ("slower", (9, 12), False), ("inconclusive", (100, 200), False)],
)
def test_memory_gets_a_remark_only_for_a_real_gap(word, peaks, remarked, tmp_path):
    run = made_up_run({"ppo": {"openblas": 1, "netlib": 1}}, plain=True)
    peak = dict(zip(("openblas", "netlib"), peaks, strict=True))
    trials = [t.but(outcome=t.outcome.but(peak_memory=peak[t.cell] * MIB)) for t in run.trials]
    other = comparison(word, peaks[1] / peaks[0], metric="memory")
    run = with_result(run.but(trials=trials), also_compared=(other,))
    assert ("memory" in shown(run)) == remarked
    assert ("memory" in write(run, tmp_path).with_suffix(".md").read_text()) == remarked


@pytest.mark.parametrize("imports_numpy", [True, False])
def test_a_hint_on_the_blas_needs_a_scenario_that_imports_numpy(imports_numpy):
    hint = Finding(id="no-optimised-blas", summary="numpy calls netlib.", fix="conda", cells=("netlib",))
    run = made_up_run({"ppo": {"openblas": 1, "netlib": 1}}, plain=not imports_numpy, rounds=3)
    assert ("numpy calls netlib" in shown(with_result(run, findings=(hint,)))) == imports_numpy


def test_a_failure_that_two_cells_share_prints_once():
    def failure(cell, number, error):
        log = f'  File "/envs/{cell}/lib/a.py", line 3\n{error}'
        return Problem(name=cell, cell=cell, reason=f"It exited with 1. Log: trials/000{number}.log\n{log}")

    failed = failure("a", 1, "KeyError: 1"), failure("b", 2, "KeyError: 1"), failure("c", 3, "OSError")
    said = shown(with_result(KINDS["empty"](), failed=failed))
    assert (said.count("KeyError"), said.count("OSError")) == (1, 1)
    assert "Failed: a; b. It exited" in said


def test_a_side_that_did_less_work_gets_no_figure_and_is_an_error_in_junit(tmp_path):
    reason = "netlib left at line 3. Add `--same-work` to compare them anyway."
    problem = Problem(name="netlib", cell="netlib", scenario="ppo", reason=reason)
    run = costing({"openblas": [5] * 3, "netlib": [0.123] * 3})
    run = with_result(run, comparisons=(), unequal=(problem,))
    said = lines(run)
    assert said[0] == "netlib was not compared, since the sides did not do the same work."
    assert "netlib not compared" in said and f"Not compared: netlib. {reason}" in said
    (error,) = ElementTree.parse(write(run, tmp_path).with_name("junit.xml")).iter("error")
    assert error.text == reason
    beside = with_result(run, comparisons=(comparison("same", 1, candidate="mkl"),))
    assert headline(beside).endswith("netlib was not compared, since the sides did not do the same work.")


@pytest.mark.parametrize(
    ("state", "last"),
    [
        ({"out_of_budget": True}, "For more trials: envlag run --resume out --budget 3m"),
        ({"complete": False, "out_of_budget": True}, "Continue with: envlag run --resume out"),
        ({"notices": ("Try `--budget`.",)}, "Try `--budget`."),
    ],
)
def test_one_line_says_how_to_continue(state, last):
    assert lines(with_result(KINDS["rate"](), **state))[-2] == last


def test_a_clusters_summary_gives_each_verdict_its_host_and_links_to_its_report(tmp_path):
    parts = [
        Measured(
            part=Part(scenario="ppo", cell=cell, host=f"node-{cell}"),
            folder=f"parts/{cell}",
            run=made_up_run({"ppo": {"openblas": 1, cell: 3}}, plain=True),
        )
        for cell in ("mkl", "netlib")
    ]
    comparisons = tuple(each.run.result.comparisons[0] for each in parts)
    whole = with_result(KINDS["empty"]().but(trials=()), comparisons=comparisons)
    report = write_cluster(whole, parts, tmp_path)
    assert 'href="parts/netlib/report.html">netlib<' in report.read_text()
    assert "| ppo | netlib | node-netlib | slower | 3.0x |" in report.with_suffix(".md").read_text()
