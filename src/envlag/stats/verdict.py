"""The sequential rule that turns paired costs into a verdict."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from envlag.model.verdict import Verdict, Word
from envlag.stats.interval import LogRatio

# Round -> its share of the error rate. Early looks get the most: with few degrees of freedom a
# smaller share costs whole rounds, and later it hardly widens the interval.
_LOOKS = {3: 0.08, 4: 0.2, 5: 0.2, 6: 0.14, 7: 0.08, 8: 0.06, 10: 0.06} | dict.fromkeys(
    range(12, 33, 4), 0.03
)
LARGE_GAP = 1.5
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

# Where the steps show a round's own noise, what is left unknown is how much launches differ. The hash seed
# alone moves one by 2%. An early `slower` or `faster` allows for far more than that.
_LAUNCHES_DIFFER, _AT_WORST = 0.03, 0.2
_FAR_LOOKS, _FAR_SHARE, _EARLY_SAME_ERROR = (2, 3), 0.08, 0.006

StepErrors = Mapping[int, float]
"""A number of rounds -> the noise of one of them, as the steps within the first so many show it."""


def judge(
    pairs: Sequence[tuple[float, float]],
    *,
    margin: float = 0.1,
    comparisons: int = 1,
    steps: StepErrors | None = None,
) -> Verdict:
    """The verdict on (baseline cost, candidate cost) pairs, one per round and in order.

    The first look that decides is the answer, and later rounds are ignored. So the error rate holds
    whatever made the caller stop, and `rounds` may be fewer than were given. An early `same` is the
    exception: it is the answer only if there is no time for more rounds.
    """
    error_rate, steps = min(_COMPARISON_ERROR, _RUN_ERROR / max(comparisons, 1)), steps or {}
    for look in (look for look in _FAR_LOOKS if look in steps and look <= len(pairs)):
        wary = LogRatio.of(pairs[:look]).expecting(math.hypot(steps[look], _AT_WORST))
        if verdict := _apart(wary, error_rate * _FAR_SHARE, margin):
            return verdict
    was_same = False
    for look, share in _LOOKS.items():
        estimate = LogRatio.of(pairs[:look])
        near = _near(estimate, _SAME_LOOKS.get(look), steps.get(estimate.rounds), margin)
        if len(pairs) >= look:
            if verdict := _apart(estimate, error_rate * share, margin):
                return verdict
            was_same = bool(near and near.word == "same")
            if near and was_same and look >= _SAME_IS_FINAL:
                return near
        if len(pairs) <= look:
            break
    # Between two looks, the rounds since the last must not speak against it.
    if near and near.word == "same" and was_same:
        return near.but(final=False)
    return near if near and near.within else _verdict("inconclusive", estimate, error_rate * share)


def _apart(estimate: LogRatio, error_rate: float, margin: float) -> Verdict | None:
    interval = estimate.interval(error_rate)
    word = interval and direction(estimate.ratio, interval, margin)
    return _verdict(word, estimate, error_rate) if word else None


def _near(estimate: LogRatio, error_rate: float | None, noise: float | None, margin: float) -> Verdict | None:
    """`same`, or else a bound on the gap where that is small."""
    if noise is not None:
        estimate = estimate.expecting(math.hypot(noise, _LAUNCHES_DIFFER))
    elif estimate.rounds < min(_SAME_LOOKS):
        return None
    error_rate = error_rate or _EARLY_SAME_ERROR
    interval = estimate.interval(error_rate)
    assert interval
    if within(interval, margin):
        return _verdict("same", estimate, error_rate)
    bound = math.ceil(100 * (max(interval[1], 1 / interval[0]) - 1)) / 100
    return (
        _verdict("inconclusive", estimate, error_rate).but(within=bound) if bound <= _WIDEST_BOUND else None
    )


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
