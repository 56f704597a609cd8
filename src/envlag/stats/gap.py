"""The rules by which `why` knows that there is a gap to explain, and how large it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from envlag.model.verdict import Verdict
from envlag.stats.interval import LogRatio
from envlag.stats.verdict import StepErrors, judge, within

Pairs = Sequence[tuple[float, float]]
"""(fast cost, slow cost), one for each round."""

_RULING_OUT_LOOKS = (8, 10, *range(12, 49, 4))
_RULING_OUT_ERROR = 0.01  # both sides counted, so half of this hides a gap at each look
_PATIENCE = 16  # rounds after which a sure gap that hovers around `min_gap` is taken as one
_ESTIMATE_ERROR = 0.05
_COPIES_ERROR, _COPIES_LOOKS, _FAITHFUL = 0.01, (3, 5, 8), 0.7


@dataclass(frozen=True)
class Gap:
    status: Literal["gap", "no_gap", "reversed", "too_noisy", "open"]
    verdict: Verdict | None
    """None before the first round."""


def margin_for(min_gap: float) -> float:
    """A gap that is worth explaining must count as `slower`."""
    return min(0.1, (min_gap - 1) / 2)


def judge_gap(pairs: Pairs, min_gap: float = 1.25, steps: StepErrors | None = None) -> Gap:
    """Whether a gap is shown, or one of `min_gap` ruled out. The first round that settles it counts."""
    verdict = None
    for rounds in range(1, len(pairs) + 1):
        estimate = LogRatio.of(pairs[:rounds])
        verdict = judge(pairs[:rounds], margin=margin_for(min_gap), steps=steps)
        if ruled_out := _rule_out(estimate, verdict, min_gap):
            return Gap("no_gap", ruled_out)
        if verdict.word == "slower" and (estimate.ratio >= min_gap or rounds >= _PATIENCE):
            return Gap("gap", verdict)
        if verdict.word == "faster" and estimate.ratio <= 1 / min_gap:
            return Gap("reversed", verdict)
        if rounds == _RULING_OUT_LOOKS[-1]:
            return Gap("too_noisy", verdict)
    return Gap("open", verdict)


def _rule_out(estimate: LogRatio, verdict: Verdict, min_gap: float) -> Verdict | None:
    """The verdict whose interval rules the gap out, if these rounds do."""
    interval = estimate.interval(_RULING_OUT_ERROR)
    if estimate.rounds not in _RULING_OUT_LOOKS or not interval or interval[1] >= min_gap:
        return None
    # Sides that look swapped get the time to prove it, which is the more useful answer.
    if estimate.ratio <= 1 / min_gap and (verdict.word == "faster" or not verdict.final):
        return None
    if verdict.word == "same":
        return verdict.but(final=True)
    ruled_out = _estimated(verdict, estimate, _RULING_OUT_ERROR)
    if within(interval, margin_for(min_gap)):
        return ruled_out.but(word="same")
    return ruled_out.but(word="inconclusive") if interval[0] <= 1 <= interval[1] else ruled_out


def best_estimate(verdict: Verdict, pairs: Pairs) -> Verdict:
    """A gap that was shown, from all rounds. The few that showed it may have been lucky ones."""
    best = _estimated(verdict, LogRatio.of(pairs), _ESTIMATE_ERROR)
    return best if best.interval and best.interval[0] > 1 else verdict


def _estimated(verdict: Verdict, estimate: LogRatio, error_rate: float) -> Verdict:
    return verdict.but(
        ratio=estimate.ratio,
        interval=estimate.interval(error_rate),
        confidence=1 - error_rate,
        rounds=estimate.rounds,
        final=True,
        within=None,
    )


def kept_by_copies(originals: Pairs, copies: Pairs) -> float | None:
    """The share of the gap that rebuilt sides show in the same rounds: 1 unless it is shown to be less.

    None while more rounds could show that.
    """
    ratios = [
        (slow / fast, theirs / ours) for (fast, slow), (ours, theirs) in zip(originals, copies, strict=False)
    ]
    for look in _COPIES_LOOKS:
        if len(ratios) < look:
            return None
        gap, copied = (LogRatio.of(pairs[:look]).ratio for pairs in (originals, copies))
        share, interval = (
            (copied - 1) / max(gap - 1, 1e-9),
            LogRatio.of(ratios[:look]).interval(_COPIES_ERROR),
        )
        if share >= _FAITHFUL and gap > 1:
            break
        if interval and interval[1] < 1:
            return max(share, 0.0)
    return 1.0


def step_share(step: Verdict, gap: Verdict) -> float:
    """Of a gap, for one step in it that was measured apart: all of it, unless it is shown to be less."""
    if not step.interval or not gap.interval or step.interval[1] >= gap.interval[0]:
        return 1.0
    return math.log(step.ratio) / math.log(gap.ratio)
