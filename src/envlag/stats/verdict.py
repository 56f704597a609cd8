"""The sequential rule that turns paired costs into a verdict."""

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

# Fewer rounds too often miss a side that is slow only now and then, however quiet they look.
_SAME_FROM = 12
_SAME_ERROR = 0.1


def judge(pairs: Sequence[tuple[float, float]], *, margin: float = 0.1, comparisons: int = 1) -> Verdict:
    """The verdict on (baseline cost, candidate cost) pairs, one per round and in order.

    The first look that decides is the answer, and later rounds are ignored. So the error rate holds
    whatever made the caller stop, and `rounds` may be fewer than were given.
    """
    error_rate = min(_COMPARISON_ERROR, _RUN_ERROR / max(comparisons, 1))
    for look, share in _LOOKS.items():
        estimate = LogRatio.of(pairs[:look])
        if len(pairs) >= look and (decided := _decide(estimate, margin, error_rate * share)):
            return decided
        if len(pairs) <= look:
            break
    return _verdict("inconclusive", estimate, error_rate * share)


def _decide(estimate: LogRatio, margin: float, error_rate: float) -> Verdict | None:
    strict, loose = estimate.interval(error_rate), estimate.interval(_SAME_ERROR)
    assert strict and loose
    if word := direction(estimate.ratio, strict, margin):
        return _verdict(word, estimate, error_rate)
    if estimate.rounds >= _SAME_FROM and within(loose, margin):
        return _verdict("same", estimate, _SAME_ERROR)
    return None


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
