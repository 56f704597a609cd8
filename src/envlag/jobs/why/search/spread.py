"""Recognises a gap that is spread over many differences, before the budget goes on chasing each."""

import math
from itertools import pairwise
from random import Random

from envlag.jobs.why.search.ledger import FAST, Ledger
from envlag.jobs.why.search.mixes import Mixes

_SHUFFLES = 2


def is_spread(ledger: Ledger, mixes: Mixes, random: Random) -> bool:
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
