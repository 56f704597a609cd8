"""The sequential rule that turns paired costs into a verdict."""

import math
from collections.abc import Sequence
from typing import Literal

from envlag.model.verdict import Verdict, Word
from envlag.stats.interval import LogRatio

# Round -> its share of the error rate. Early looks get the most: with few degrees of freedom a
# smaller share costs whole rounds, and later it hardly widens the interval.
_LOOKS = {3: 0.08, 4: 0.2, 5: 0.2, 6: 0.14, 7: 0.08, 8: 0.06, 10: 0.06} | dict.fromkeys(
    range(12, 33, 4), 0.03
)
FEWEST_ROUNDS, MOST_ROUNDS = min(_LOOKS), max(_LOOKS)

_COMPARISON_ERROR = 0.01
_RUN_ERROR = 0.05

# Round -> its error rate for `same`. Half of each, 2% in all, can hide a gap as large as the margin.
_SAME_LOOKS = {5: 0.006, 6: 0.006, 7: 0.004, 8: 0.004, 10: 0.004, 12: 0.006} | dict.fromkeys(
    range(16, 33, 4), 0.002
)
# Fewer rounds too often miss a side that is slow only now and then, however quiet they look.
_SAME_IS_FINAL = 12
_WIDEST_BOUND = 0.3


def judge(pairs: Sequence[tuple[float, float]], *, margin: float = 0.1, comparisons: int = 1) -> Verdict:
    """The verdict on (baseline cost, candidate cost) pairs, one per round and in order.

    The first look that decides is the answer, and later rounds are ignored. So the error rate holds
    whatever made the caller stop, and `rounds` may be fewer than were given. An early `same` is the
    exception: it is the answer only if there is no time for more rounds.
    """
    error_rate = min(_COMPARISON_ERROR, _RUN_ERROR / max(comparisons, 1))
    early = None
    for look, share in _LOOKS.items():
        estimate, same_error = LogRatio.of(pairs[:look]), _SAME_LOOKS.get(look)
        strict, loose = estimate.interval(error_rate * share), same_error and estimate.interval(same_error)
        if len(pairs) >= look:
            if strict and (word := direction(estimate.ratio, strict, margin)):
                return _verdict(word, estimate, error_rate * share)
            early = same_error if loose and within(loose, margin) else None
            if early and look >= _SAME_IS_FINAL:
                return _verdict("same", estimate, early)
        if len(pairs) <= look:
            break
    if not (same_error and loose and estimate.rounds >= min(_SAME_LOOKS)):
        return _verdict("inconclusive", estimate, error_rate * share)
    if early and within(
        loose, margin
    ):  # between two looks, the rounds since the last must not speak against it
        return _verdict("same", estimate, same_error).but(final=False)
    bound = math.ceil(100 * (max(loose[1], 1 / loose[0]) - 1)) / 100
    if margin < bound <= _WIDEST_BOUND and within((estimate.ratio, estimate.ratio), margin):
        return _verdict("inconclusive", estimate, same_error).but(within=bound)
    return _verdict("inconclusive", estimate, error_rate * share)


def direction(
    ratio: float, interval: tuple[float, float], margin: float
) -> Literal["slower", "faster"] | None:
    """What `slower` and `faster` mean everywhere: surely not equal, and estimated past the margin."""
    if interval[0] > 1 and ratio > 1 + margin:
        return "slower"
    return "faster" if interval[1] < 1 and ratio < 1 / (1 + margin) else None


def within(interval: tuple[float, float], margin: float) -> bool:
    """What `same` means everywhere: surely inside the margin."""
    return 1 / (1 + margin) <= interval[0] and interval[1] <= 1 + margin


def _verdict(word: Word, estimate: LogRatio, error_rate: float) -> Verdict:
    interval = estimate.interval(error_rate)
    return Verdict(
        word=word,
        ratio=estimate.ratio,
        interval=interval,
        confidence=1 - error_rate if interval else None,
        rounds=estimate.rounds,
        final=word != "inconclusive" or estimate.rounds >= MOST_ROUNDS,
    )
