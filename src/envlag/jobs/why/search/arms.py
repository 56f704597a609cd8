"""The mixes that put a set of supposed causes to the test."""

from collections.abc import Mapping
from dataclasses import dataclass

from envlag.jobs.why.search.answers import Mix
from envlag.jobs.why.search.ledger import FAST
from envlag.jobs.why.search.locate import Lead
from envlag.jobs.why.search.mixes import Mixes


@dataclass(frozen=True)
class Arms:
    """Each mix is one that runs: where the plain one does not, the nearest stands in for it."""

    mixes: Mixes
    leads: Mapping[str, Lead]

    @property
    def fast_with(self) -> Mix:
        return self.mixes.widened(FAST.union(*map(self.fast_plus, self.leads)), self.mixes.everything)

    @property
    def slow_without(self) -> Mix:
        return self.mixes.narrowed(self.mixes.without(self.mixes.everything, self.leads), FAST)

    def fast_plus(self, key: str) -> Mix:
        return self.mixes.widened(self.mixes.closure([key]), self.leads[key].high)

    def alone(self, key: str) -> Lead:
        return self.toggled(key, self.fast_plus(key))

    def left_out(self, key: str) -> Lead:
        return self.toggled(key, self.fast_with)

    def toggled(self, key: str, within: Mix) -> Lead:
        """Two mixes that differ in this key and no other, so that nothing else can take the blame."""
        low = self.mixes.narrowed(self.mixes.without(within, [key]), FAST)
        high = low | {key}
        if high >= self.mixes.closure([key]) and self.mixes.runs(high):
            return Lead(low, high)
        return self.leads[key]
