"""Finds one difference at which cost steps up between two mixes, or that the gap is spread over many."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from random import Random
from typing import NamedTuple

from envlag.jobs.why.search.ledger import FAST, Launchable, Ledger, Mix
from envlag.stats.staircase import rises

_TRUST = 0.6  # the weight of the ranking. The rest is even, so a bad one costs about one launch more
_EXPECTED_STEPS = 1.5
_SHUFFLES = 2
_LIKELY = 0.9  # the confirmation decides, so this only trades repeats against setbacks


class Pair(NamedTuple):
    """Two mixes that run, of which the larger seemed slower. They differ in one key unless none can be."""

    low: Mix
    high: Mix

    @property
    def keys(self) -> Mix:
        return self.high - self.low


class Locator:
    def __init__(self, ledger: Ledger, mixes: Launchable, ranked: Sequence[str]) -> None:
        self._ledger, self._mixes = ledger, mixes
        zipf = [rank**-1.5 for rank in range(1, len(ranked) + 1)]
        total = sum(zipf)
        self._prior = {
            key: _TRUST * weight / total + (1 - _TRUST) / len(ranked)
            for key, weight in zip(ranked, zipf, strict=True)
        }
        self.belief = dict(self._prior)
        """How likely each key was to hold a step, at the latest look."""

    def doubt(self, key: str) -> None:
        self._prior[key] /= 4
        self.belief[key] = self._prior[key]

    def locate(self, low: Mix, high: Mix) -> Pair | None:
        """None where no single step stands out."""
        order = self._mixes.ordered(high - low)
        prior = self._prior_among(order)
        inseparable: set[Pair] = set()
        for patience in reversed(range(25 + 3 * len(order).bit_length())):
            leads = self._links(low, order)
            weights = [math.fsum(prior[key] for key in lead.keys) for lead in leads]
            levels = [self._ledger.level(mix) for mix in (low, *(lead.high for lead in leads))]
            rise = dict(zip(leads, rises(levels, weights), strict=True))
            for lead, weight in zip(leads, weights, strict=True):
                self.belief |= {key: rise[lead].chance * prior[key] / weight for key in lead.keys}
            if sum(each.chance for each in rise.values()) < 0.2:
                break
            best = max(leads, key=lambda lead: rise[lead].height)
            if len(best.keys) > 1 and best not in inseparable:
                keys = [key for key in order if key in best.keys]
                wanted = best.low | Mix(keys[: _halfway([prior[key] for key in keys])])
                if (middle := self._mixes.between(best.low, wanted, best.high)) is None:
                    inseparable.add(best)
                else:
                    self._ledger.level(middle)
                    order.sort(key=lambda key: key not in middle)
            elif rise[best].chance >= (_LIKELY if patience else 0.5):
                return best
            else:
                self._ledger.sample(max(best, key=self._worth_repeating))
        return None

    def _prior_among(self, keys: Sequence[str]) -> dict[str, float]:
        """Steps that an earlier chain passed on its way are where the next one looks first."""
        total = math.fsum(self._prior[key] for key in keys)
        blend = {key: self._prior[key] / total + 2 * self.belief[key] for key in keys}
        total = math.fsum(blend.values())
        return {key: _EXPECTED_STEPS * weight / total for key, weight in blend.items()}

    def _links(self, low: Mix, order: Sequence[str]) -> list[Pair]:
        """Neighbours among the launched mixes that are `low` plus a prefix of the order."""
        inner = [
            mix
            for mix, readings in self._ledger.readings.items()
            if readings and 0 < (size := len(mix) - len(low)) < len(order) and mix == low.union(order[:size])
        ]
        return [Pair(*pair) for pair in pairwise([low, *sorted(inner, key=len), low.union(order)])]

    def _worth_repeating(self, mix: Mix) -> float:
        return self._ledger.level(mix).doubt / len(self._ledger.readings[mix])


def _halfway(weights: Sequence[float]) -> int:
    """How many of the weights come closest to half of their sum, leaving some on each side."""
    sums = list(accumulate(weights))
    return min(range(1, len(sums)), key=lambda count: abs(sums[count - 1] - sums[-1] / 2))


def is_spread(ledger: Ledger, mixes: Launchable, random: Random) -> bool:
    """Whether each quarter of the shuffled differences adds cost, which three causes cannot bring about."""
    gap = ledger.ratio(ledger.everything)
    keys = mixes.ordered(ledger.everything)
    if gap < 1.1 or len(keys) < 8:
        return False
    # Half of what the last quarter adds where costs add up, which is the least that an even spread shows.
    least = math.sqrt(gap / (1 + 0.75 * (gap - 1)))
    for _ in range(_SHUFFLES):
        random.shuffle(keys)
        inner = [mixes.closure(keys[: len(keys) * quarter // 4]) for quarter in (1, 2, 3)]
        for low, high in pairwise([FAST, *inner, ledger.everything]):
            if not (ledger.runs(high) and ledger.exceeds(high, low, least)):
                return False
            # One large cause among many small ones is still worth naming.
            if ledger.ratio(high) - ledger.ratio(low) > (gap - 1) / 2 and ledger.ratio(high, low) > gap**0.5:
                return False
    return True
