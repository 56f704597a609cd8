"""Verdicts and numbers in a colleague's words. The terminal uses these too, so nothing heavy is imported."""

import math
from collections.abc import Sequence
from statistics import median
from typing import get_args

from envlag.model.advice import Advice
from envlag.model.explanation import Explanation
from envlag.model.quantities import format_duration, format_size
from envlag.model.run import Run
from envlag.model.thread import Status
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


def headline(run: Run) -> str:
    return " ".join(headline_sentences(run))


def headline_sentences(run: Run) -> list[str]:
    """The run's answer, then what it leaves open."""
    result = run.result
    if result.explanation:
        return _explained(run, result.explanation)
    if result.advice:
        return _advised(run, result.advice)
    if result.claims:
        answer = [_tally(run)]
    else:
        answer = _answer(result.comparisons) if result.comparisons else [_without_comparisons(run)]
    caveats = [] if result.complete else ["The run is unfinished"]
    undecided = sum(comparison.verdict.word == "inconclusive" for comparison in result.comparisons)
    if 0 < undecided < len(result.comparisons):
        caveats.append(f"{undecided} of {len(result.comparisons)} comparisons {_is(undecided)} inconclusive")
    if result.failed:
        caveats.append(f"{listed(list(dict.fromkeys(problem.name for problem in result.failed)))} failed")
    if result.skipped and not (result.comparisons or result.claims):
        names = list(dict.fromkeys(problem.name for problem in result.skipped))
        caveats.append(f"{listed(names)} {'was' if len(names) == 1 else 'were'} skipped")
    return answer + _sentence(caveats)


def _tally(run: Run) -> str:
    statuses = [judgement.status for judgement in run.result.claims if judgement.claim.role == "claim"]
    parts = (f"{statuses.count(s)} {s.replace('_', ' ')}" for s in get_args(Status) if s in statuses)
    return f"{run.plan.matrix.name} has {count(len(statuses), 'claim')}: {', '.join(parts)}."


def gap_sentence(run: Run) -> str:
    """How the two sides of `why` compare. Empty where they were not compared."""
    verdict = run.result.explanation and run.result.explanation.gap
    if not verdict:
        return ""
    fast, slow = (cell.name for cell in run.plan.matrix.cells[:2])
    gap = Comparison(scenario="", metric=run.plan.metric, baseline=fast, candidate=slow, verdict=verdict)
    return describe(gap)


def _explained(run: Run, explanation: Explanation) -> list[str]:
    gap, names = gap_sentence(run), [str(cause.difference) for cause in explanation.causes]
    if not names:
        no_gap = "" if gap else "There is nothing to explain."
        if explanation.host_differences is not None:
            no_gap = "The software does not explain it here."
        lead = no_gap if explanation.outcome == "no_gap" else "No cause was confirmed."
    elif explanation.explained < NEARLY_ALL:
        lead = f"{format_share(explanation.explained)} of the gap comes from {listed(names)}."
    else:
        lead = f"The {'cause is' if len(names) == 1 else 'causes are'} {listed(names)}."
    return list(filter(None, [lead, gap, "" if run.result.complete else "The run is unfinished."]))


def _advised(run: Run, advice: Advice) -> list[str]:
    if not advice.changes:
        lead = "Change nothing." if advice.outcome == "no_change" else "No change is advised."
        return [lead, advice.reason]
    (comparison,) = run.result.comparisons
    confirmed = f"Confirmed in {count(comparison.verdict.rounds, 'fresh round')}."
    return [describe(comparison), confirmed, *([] if run.result.complete else ["The run is unfinished."])]


def _sentence(clauses: Sequence[str]) -> list[str]:
    return [f"{'; '.join(clauses)}."] if clauses else []


def _is(number: int) -> str:
    return "is" if number == 1 else "are"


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
    candidate, baseline, metric = comparison.candidate, comparison.baseline, comparison.metric
    word = comparison.verdict.word
    ratio, interval = spoken(comparison)
    place = comparison.scenario
    where = f" in {place}" if place else ""
    if word == "inconclusive":
        subject = "" if metric == "time" else f" for {metric_name(metric)}"
        rounds = count(comparison.verdict.rounds, "round")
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


def _answer(comparisons: Sequence[Comparison]) -> list[str]:
    first = comparisons[0]
    if len(comparisons) == 1:
        return [describe(first)]
    memory = first.metric == "memory"
    slower, faster, same = (
        [comparison for comparison in comparisons if comparison.verdict.word == word]
        for word in ("slower", "faster", "same")
    )
    if slower:
        widest, *others = _candidates(slower)
        rest = [f"{_are(others, 'slower', memory)} too"] if others else []
        if faster:
            names = _candidates(faster)
            places = list(dict.fromkeys(comparison.scenario for comparison in faster))
            rest.append(f"{_are(names, 'faster', memory)} in {listed(places)}")
        return [_gaps_of(widest, slower), *_sentence(rest)]
    if not faster and not same:
        every = "Both" if len(comparisons) == 2 else f"All {len(comparisons)}"
        return [f"{every} comparisons with {first.baseline} are inconclusive."]
    # An open comparison may yet turn out slower, so the claim must not cover it.
    all_decided = len(faster) + len(same) == len(comparisons)
    if all_decided and not faster:
        names = _candidates(same)
        places = list(dict.fromkeys(comparison.scenario for comparison in same))
        if len(same) == len(names) * len(places):
            return [f"{_are(names, 'same', memory)} {first.baseline} in {listed(places)}."]
    verb = "uses" if all_decided else "was shown to use"
    claim = f"{verb} more memory" if memory else "is slower" if all_decided else "was shown to be slower"
    nothing = f"Nothing {claim} than {first.baseline}."
    return [nothing, _gaps_of(_candidates(faster)[0], faster)] if faster else [nothing]


def _candidates(comparisons: Sequence[Comparison]) -> list[str]:
    """Their names, the widest gap first."""
    return list(dict.fromkeys(c.candidate for c in sorted(comparisons, key=_gap, reverse=True)))


def _gap(comparison: Comparison) -> float:
    return max(comparison.verdict.ratio, inverse(comparison.verdict.ratio))


def _are(names: Sequence[str], word: str, memory: bool) -> str:
    if memory:
        amount = {"slower": "more memory", "faster": "less memory", "same": "the same memory as"}[word]
        return f"{listed(names)} {'uses' if len(names) == 1 else 'use'} {amount}"
    return f"{listed(names)} {_is(len(names))} {'the same speed as' if word == 'same' else word}"


def _gaps_of(candidate: str, comparisons: Sequence[Comparison]) -> str:
    first, *others = (comparison for comparison in comparisons if comparison.candidate == candidate)
    parts = [f"{spoken(other)[0]} in {other.scenario}" for other in others]
    if len(others) >= _NAMED:
        ends = (spoken(pick(others, key=_gap))[0] for pick in (min, max))
        parts = [f"{' to '.join(dict.fromkeys(ends))} in {len(others)} other scenarios"]
    *middle, last = parts or [""]
    return ", ".join([claim(first), *middle]) + (f", and {last}." if last else ".")


def _without_comparisons(run: Run) -> str:
    metric = run.plan.metric
    values: dict[tuple[str, str], list[float]] = {}
    units = {}
    for trial in run.trials:
        if trial.purpose == "sample" and (value := trial.outcome.value(metric)) is not None:
            values.setdefault((trial.cell, trial.scenario), []).append(value)
            units[trial.scenario] = "bytes" if metric == "memory" else trial.outcome.unit
    if not values:
        return "Nothing was measured."
    cells = {cell for cell, _ in values}
    if len(cells) > 1:
        return "No round has samples from both the baseline and a candidate, so nothing was compared."
    costs = [
        f"{format_cost(median(samples), units[scenario])} in {scenario}"
        for (_, scenario), samples in values.items()
    ]
    return f"Only {cells.pop()} was measured, so there is nothing to compare: {listed(costs)}."
