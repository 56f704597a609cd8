"""Whether there is a gap to explain."""

from collections.abc import Sequence
from random import Random
from typing import Literal

from envlag.jobs.why.search.answers import Gap, Launch, Mix, OutOfBudget
from envlag.model.verdict import Verdict
from envlag.stats.interval import LogRatio
from envlag.stats.verdict import judge

_RULING_OUT_LOOKS = (8, 10, *range(12, 49, 4))
_RULING_OUT_ERROR = 0.01  # both sides counted, so half of this hides a gap at each look
_PATIENCE = 16  # rounds after which a sure gap that hovers around `min_gap` is taken as one


def establish_gap(launch: Launch, everything: Mix, *, min_gap: float = 1.25, seed: int) -> Gap:
    """Launches shuffled rounds of the two sides until a gap is shown, or one of `min_gap` is ruled out."""
    random = Random(seed)
    pairs: list[tuple[float, float]] = []
    verdict = None
    reason = f"The launches vary too much to show a gap or to rule out one of {min_gap:g}x."
    while len(pairs) < _RULING_OUT_LOOKS[-1]:
        try:
            pairs.append(_round(launch, everything, random))
        except OutOfBudget:
            reason = "The run was cut short before a gap was shown or ruled out."
            break
        except _SideFailed as failure:
            reason = f"The {failure} side did not run."
            break
        verdict = judge(pairs, margin=min(0.1, (min_gap - 1) / 2))
        if ruled_out := _rule_out(pairs, verdict, min_gap):
            return Gap(status="no_gap", pairs=tuple(pairs), verdict=ruled_out)
        if status := _shown(pairs, verdict, min_gap):
            return Gap(status=status, pairs=tuple(pairs), verdict=verdict)
    return Gap(status="inconclusive", pairs=tuple(pairs), verdict=verdict, reason=reason)


class _SideFailed(Exception):
    pass


def _round(launch: Launch, everything: Mix, random: Random) -> tuple[float, float]:
    costs = {}
    for side, mix in random.sample([("fast", Mix()), ("slow", everything)], 2):
        if (cost := launch(mix, "sample")) is None:
            raise _SideFailed(side)
        costs[side] = cost
    return costs["fast"], costs["slow"]


def _shown(
    pairs: Sequence[tuple[float, float]], verdict: Verdict, min_gap: float
) -> Literal["gap", "reversed"] | None:
    ratio = LogRatio.of(pairs).ratio
    if verdict.word == "slower" and (ratio >= min_gap or len(pairs) >= _PATIENCE):
        return "gap"
    if verdict.word == "faster" and ratio <= 1 / min_gap:
        return "reversed"
    return None


def _rule_out(pairs: Sequence[tuple[float, float]], verdict: Verdict, min_gap: float) -> Verdict | None:
    """The verdict whose interval rules the gap out, if these rounds do."""
    if len(pairs) not in _RULING_OUT_LOOKS:
        return None
    estimate = LogRatio.of(pairs)
    interval = estimate.interval(_RULING_OUT_ERROR)
    if not interval or interval[1] >= min_gap:
        return None
    # Sides that look swapped get the time to prove it, which is the more useful answer.
    if estimate.ratio <= 1 / min_gap and (verdict.word == "faster" or not verdict.final):
        return None
    word = verdict.word
    if word not in ("slower", "faster") or interval[0] <= 1 <= interval[1]:
        word = "same" if interval[0] > 1 / min_gap else "inconclusive"
    return Verdict(
        word=word,
        ratio=estimate.ratio,
        interval=interval,
        confidence=1 - _RULING_OUT_ERROR,
        rounds=len(pairs),
        final=True,
    )
