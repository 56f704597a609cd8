import math

import pytest

from envlag.jobs.reports import headline
from envlag.render.sentences import describe, format_cost, format_interval, format_ratio
from tests.render.made_up import KINDS, comparison, with_result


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
    assert describe(one) == headline(with_result(KINDS["empty"](), comparisons=(one,))) == text
