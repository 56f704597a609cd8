"""Tests supposed causes on fresh trials, which had no part in choosing them."""

import math
from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from envlag.jobs.why.search.answers import Mix
from envlag.jobs.why.search.arms import Arms
from envlag.jobs.why.search.ledger import FAST, Ledger
from envlag.jobs.why.search.noise import BEYOND_SPELLS
from envlag.jobs.why.search.staircase import LEAST_STEP

_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 16
_NOT_INNOCENT = 0.998  # a wrong cause is the worst outcome
_ENOUGH_OF_THE_GAP = 0.9  # an error here only misjudges how much the true causes explain
_REFUTED = 0.05
_NO_EFFECT = 1.03
_VISIBLE = 1.1


@dataclass(frozen=True)
class Confirmation:
    failure: Literal["innocent", "masked", "gap_left"] | None
    key: str | None
    """The cause that is innocent, or that is slow alone and adds nothing to the others."""
    fresh: dict[Mix, list[int]]


class _Claim(NamedTuple):
    """That `high` costs more than `ratio` times `low`."""

    low: Mix
    high: Mix
    ratio: float
    sure: float
    key: str | None = None


def confirm(ledger: Ledger, arms: Arms, random: Random) -> Confirmation:
    """Launches shuffled rounds of the mixes in the claims that are still open, until one fails."""
    gap = max(ledger.ratio(ledger.everything) - 1, 0)
    claims = [_matters(ledger, arms, key) for key in arms.leads]
    claims.append(_Claim(FAST, arms.fast_with, 1 + gap / 2, _ENOUGH_OF_THE_GAP))
    if arms.slow_without != FAST:
        claims.append(_Claim(arms.slow_without, FAST, 1 / (1 + gap / 4), _ENOUGH_OF_THE_GAP))
    fresh: dict[Mix, list[int]] = defaultdict(list)
    for rounds in range(1, _MOST_ROUNDS + 1):
        mixes = list(dict.fromkeys(mix for claim in claims for mix in (claim.low, claim.high)))
        for mix in random.sample(mixes, len(mixes)):
            fresh[mix].append(ledger.sample(mix, "confirm"))
        if rounds < _FEWEST_ROUNDS:
            continue
        for claim in tuple(claims):
            low, high = (ledger.noise.level(fresh[mix]) for mix in (claim.low, claim.high))
            early = rounds == _FEWEST_ROUNDS
            if high.exceeds(low, claim.ratio) >= claim.sure:
                if not (early and claim.key and high.over(low) < BEYOND_SPELLS):
                    claims.remove(claim)
            elif not early and high.exceeds(low, LEAST_STEP if claim.key else claim.ratio) < _REFUTED:
                return _failed(ledger, arms, claim, fresh)
        if not claims:
            return Confirmation(None, None, fresh)
    return _failed(ledger, arms, claims[0], fresh)


def _matters(ledger: Ledger, arms: Arms, key: str) -> _Claim:
    """Leaving it out is faster. But 2x on top of 30x is lost in any noise, so that is tested alone."""
    pair, alone = arms.left_out(key), arms.alone(key)
    if pair != alone:
        added = ledger.ratio(alone.high) - ledger.ratio(alone.low)
        expected = 1 + added / ledger.ratio(pair.low)
        visible = max(_VISIBLE, math.exp(3 * ledger.noise.width))
        if expected < visible and ledger.exceeds(alone.high, alone.low, max(expected, LEAST_STEP)):
            pair = alone
    return _Claim(pair.low, pair.high, _NO_EFFECT, _NOT_INNOCENT, key)


def _failed(ledger: Ledger, arms: Arms, claim: _Claim, fresh: dict[Mix, list[int]]) -> Confirmation:
    if claim.key is None:
        return Confirmation("gap_left", None, fresh)
    alone = arms.alone(claim.key)
    masked = alone != (claim.low, claim.high) and ledger.exceeds(alone.high, alone.low, 1.25)
    return Confirmation("masked" if masked else "innocent", claim.key, fresh)
