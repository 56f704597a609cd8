import math
import subprocess
import sys

import pytest

from envlag.model.run import Problem
from envlag.render.sentences import describe, format_cost, format_interval, format_ratio, headline
from tests.render.made_up import KINDS, comparison, with_result


def headline_of(*comparisons, **changes):
    return headline(with_result(KINDS["empty"](), comparisons=comparisons, **changes))


@pytest.mark.parametrize(
    ("ratio", "text"),
    [(1.034, "1.03x"), (0.5, "0.50x"), (2.54, "2.5x"), (9.97, "10x"), (1234, "1,234x"), (0.012, "0.012x")],
)
def test_a_ratio_has_more_digits_near_one(ratio, text):
    assert format_ratio(ratio) == text


@pytest.mark.parametrize(
    ("interval", "text"),
    [
        ((2.2, 2.9), "2.2x to 2.9x"),
        ((6.08, 6.12), "6.08x to 6.12x"),
        ((1.28, 1.54), "1.28x to 1.54x"),
        (None, "no interval yet"),
        ((1e-30, 1e30), "too wide to tell"),
        ((0.0, math.inf), "too wide to tell"),
        ((1.2, 1e9), "at least 1.20x"),
        ((1e-9, 0.5), "at most 0.50x"),
    ],
)
def test_any_interval_is_readable(interval, text):
    assert format_interval(interval) == text


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1.234, "s", "1.23 s"),
        (0.99999, "s", "1.00 s"),
        (130, "s", "2m10s"),
        (0.0, "s", "0 s"),
        (0.00025, "s/step", "250 µs/step"),
        (12.34, "cost", "cost 12.3"),
        (1 / 1200, "1/rate", "rate 1,200"),
        (2**31, "bytes", "2.0 GiB"),
        (None, "s", "unknown"),
    ],
)
def test_a_cost_is_shown_in_its_own_unit(value, unit, text):
    assert format_cost(value, unit) == text


@pytest.mark.parametrize(
    ("word", "ratio", "metric", "text"),
    [
        ("slower", 2, "time", "netlib is 2.0x slower than openblas in ppo (1.8x to 2.2x)."),
        ("faster", 0.25, "time", "netlib is 4.0x faster than openblas in ppo (3.6x to 4.4x)."),
        ("same", 1, "time", "netlib is the same speed as openblas in ppo (0.90x to 1.10x)."),
        ("slower", 2.1, "memory", "netlib uses 2.1x the memory of openblas in ppo (1.9x to 2.3x)."),
        ("faster", 0.5, "memory", "netlib uses 0.50x the memory of openblas in ppo (0.45x to 0.55x)."),
        (
            "slower",
            2,
            "startup",
            "netlib is 2.0x slower than openblas in the start-up of ppo (1.8x to 2.2x).",
        ),
    ],
)
def test_one_comparison_is_one_sentence(word, ratio, metric, text):
    one = comparison(word, ratio, metric=metric)
    assert describe(one) == headline_of(one) == text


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
        "Only laptop was measured, so there is nothing to compare: 1.9"
    )


def test_failures_and_interruption_are_in_the_headline():
    failed, skipped = (Problem(name="blis", reason="crashed"),), (Problem(name="mkl", reason="Arm"),)
    text = headline_of(failed=failed, skipped=skipped, complete=False)
    assert text == "Nothing was measured. The run is unfinished; blis failed; mkl was skipped."


def test_the_terminal_gets_sentences_without_loading_templates():
    check = "import sys, envlag.render.sentences; sys.exit('jinja2' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
