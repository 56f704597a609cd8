"""Verdicts and numbers in a colleague's words. The terminal uses these too, so nothing heavy is imported."""

import math
from collections.abc import Sequence

from envlag.model.quantities import format_duration, format_size
from envlag.model.verdict import Comparison

_NAMED = 3
"""How many names a sentence lists before it counts the rest."""
_NEAR_ONE = 1.495
"""Below this a ratio gets a second decimal."""
_HUGE = 1000
"""Two rounds can give an interval of many orders of magnitude, whose digits say nothing."""
NEARLY_ALL = 0.9
"""Causes that explain less of the gap than this are not called the whole of it."""


def format_number(value: float) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    rounded = float(f"{value:.3g}")
    if not 1e-4 <= abs(rounded) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def format_ratio(ratio: float | None) -> str:
    if ratio is None or math.isnan(ratio):
        return "unknown"
    if ratio >= 1e6:
        return "over 1,000,000x"
    if ratio < 1e-4:
        return "under 0.0001x"
    if ratio < 0.1:
        return f"{ratio:.2g}x"
    return f"{ratio:,.{2 if ratio < _NEAR_ONE else 1 if ratio < 9.95 else 0}f}x"


def format_share(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{min(share, 1):.0%}"


def format_interval(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "no interval yet"
    low, high = interval
    if not (low > 0 and high / low < _HUGE):
        if low > 1:
            return f"at least {format_ratio(low)}"
        return f"at most {format_ratio(high)}" if high < 1 else "too wide to tell"
    ends = format_ratio(low), format_ratio(high)
    if ends[0] == ends[1] and 0.1 <= low < 100:
        digits = 3 if low < 1.5 else 2 if low < 10 else 1
        return f"{low:.{digits}f}x to {high:.{digits}f}x"
    if 0.1 <= low < _NEAR_ONE <= high < 2:
        return f"{low:.2f}x to {high:.2f}x"
    return " to ".join(ends)


def format_cost(value: float | None, unit: str) -> str:
    """`unit` is an outcome's, or `bytes`. A cost of `1/rate` is shown as the rate that the script printed."""
    if value is None or not math.isfinite(value):
        return "unknown"
    if unit == "bytes":
        return format_size(value)
    if unit == "1/rate":
        return f"rate {format_number(1 / value)}" if value else "unknown"
    if unit == "cost":
        return f"cost {format_number(value)}"
    if unit != "s" and not unit.startswith("s/"):
        return f"{format_number(value)} {unit}"
    if value >= 120:
        return format_duration(value) + unit[1:]
    for prefix, size in (("", 1.0), ("m", 1e-3), ("µ", 1e-6), ("n", 1e-9)):
        if value >= 0.9995 * size:
            return f"{format_number(value / size)} {prefix}{unit}"
    return f"{format_number(value)} {unit}"


def count(number: int, noun: str, ending: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else ending}"


def listed(names: Sequence[str]) -> str:
    """`a, b and c`, or `a, b and 7 others`."""
    if len(names) > _NAMED:
        names = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} others"]
    comma = "; " if any("," in name for name in names) else ", "
    return " and ".join([comma.join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def metric_name(metric: str) -> str:
    return {"memory": "peak memory", "startup": "start-up"}.get(metric, metric.replace("phase:", "phase ", 1))


def quantity_name(unit: str) -> str:
    """What a cost in this unit is, as `format_cost` shows it."""
    if unit == "s" or unit.startswith("s/"):
        return "time"
    return {"bytes": "memory", "1/rate": "rate"}.get(unit, "cost")


def verdict_name(comparison: Comparison) -> str:
    """The verdict's word, except that memory is not slow or fast."""
    word: str = comparison.verdict.word
    if comparison.metric == "memory":
        return {"slower": "more memory", "faster": "less memory"}.get(word, word)
    return word


def describe(comparison: Comparison) -> str:
    return f"{claim(comparison)}."


def spoken(comparison: Comparison) -> tuple[str, str]:
    """The ratio and its interval as they are said: a ratio of 0.5 is `2.0x faster`."""
    verdict = comparison.verdict
    ratio, interval = verdict.ratio, verdict.interval
    if verdict.word == "faster" and comparison.metric != "memory":
        ratio = inverse(ratio)
        interval = interval and (inverse(interval[1]), inverse(interval[0]))
    return format_ratio(ratio), format_interval(interval)


def inverse(ratio: float) -> float:
    return 1 / ratio if ratio else math.inf


def claim(comparison: Comparison) -> str:
    """A sentence without its full stop."""
    if comparison.cores:
        return f"{_claim(comparison)}, on the {count(comparison.cores, 'core')} that other programs left free"
    return _claim(comparison) + ", while other programs were taking cores" * comparison.contended


def _claim(comparison: Comparison) -> str:
    candidate, baseline, metric = comparison.candidate, comparison.baseline, comparison.metric
    word = comparison.verdict.word
    ratio, interval = spoken(comparison)
    place = comparison.scenario
    where = f" in {place}" if place else ""
    rounds = count(comparison.verdict.rounds, "round")
    if word == "same" and not comparison.verdict.final:
        interval += f", after only {rounds}"
    if word == "inconclusive":
        subject = "" if metric == "time" else f" for {metric_name(metric)}"
        if bound := comparison.verdict.within:
            return f"{candidate} is within {bound:.0%} of {baseline}{where}{subject}: {ratio} after {rounds}"
        return (
            f"{candidate} against {baseline}{where} is inconclusive{subject} "
            f"after {rounds}: {ratio} ({interval})"
        )
    if metric == "memory":
        amount = "the same memory as" if word == "same" else f"{ratio} the memory of"
        return f"{candidate} uses {amount} {baseline}{where} ({interval})"
    if metric != "time":
        where = f" in {'the start-up' if metric == 'startup' else metric_name(metric)} of {place}"
    speed = "the same speed as" if word == "same" else f"{ratio} {word} than"
    return f"{candidate} is {speed} {baseline}{where} ({interval})"
