"""Tests supposed causes on fresh trials, which had no part in choosing them, and gives each its share."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple

from envlag.jobs.why.search.ledger import FAST, Launchable, Ledger, Mix
from envlag.jobs.why.search.locate import Pair
from envlag.model.explanation import Role
from envlag.model.verdict import Verdict
from envlag.stats import causes
from envlag.stats.noise import TICK
from envlag.stats.staircase import LEAST_STEP

_VISIBLE = 1.1
_ROUNDS_WITH_SLOW = 3  # in which the slow side is launched too, for a second look at the size of the gap

Fresh = Mapping[Mix, Sequence[int]]
"""Each arm's readings, by round."""


class Arm(NamedTuple):
    """One mix of the confirmation. A mix that plays two roles is listed under each."""

    role: Role
    key: str | None
    mix: Mix
    ratio: float
    """Cost over the fast side's."""
    interval: tuple[float, float] | None
    rounds: int


class ConfirmedKey(NamedTuple):
    key: str
    weight: float
    """Its part of what the causes explain together."""
    carries: tuple[str, ...]
    """Keys that it cannot be installed without, and that were not shown to matter themselves."""
    only_with: tuple[str, ...]
    """The other causes without which it is not slow."""
    undo_with: tuple[str, ...]
    """The other causes that hide it."""


@dataclass(frozen=True)
class Confirmed:
    causes: tuple[ConfirmedKey, ...] = ()
    """The weightiest first."""
    arms: tuple[Arm, ...] = ()
    remainder: Verdict | None = None
    """`slow_without` against the fast side, unless it is the fast side."""
    pairs: tuple[tuple[float, float], ...] = ()
    """The fast and the slow side's costs in these rounds."""

    def arm(self, role: Role, key: str | None = None) -> Arm | None:
        return next((arm for arm in self.arms if (arm.role, arm.key) == (role, key)), None)


@dataclass(frozen=True)
class Arms:
    """Each mix is one that runs: where the plain one does not, the nearest stands in for it."""

    mixes: Launchable
    leads: Mapping[str, Pair]
    hidden: set[str] = field(default_factory=set)
    """Leads that add nothing to the others, though they are slow without them."""

    @property
    def fast_with(self) -> Mix:
        return self.mixes.widened(FAST.union(*map(self.fast_plus, self.leads)), self.mixes.everything)

    @property
    def slow_without(self) -> Mix:
        return self.mixes.narrowed(self.mixes.without(self.mixes.everything, self.leads), FAST)

    def fast_plus(self, key: str) -> Mix:
        return self.mixes.widened(self.mixes.closure([key]), self.leads[key].high)

    def alone(self, key: str) -> Pair:
        return self.toggled(key, self.fast_plus(key))

    def left_out(self, key: str) -> Pair:
        return self.toggled(key, self.fast_with)

    def kept(self, key: str) -> Pair:
        """On the slow side, with every other cause undone."""
        others = self.mixes.without(self.mixes.everything, self.leads.keys() - {key})
        return self.toggled(key, others | self.mixes.closure([key]))

    def toggled(self, key: str, within: Mix) -> Pair:
        """Two mixes that differ in this key and no other, so that nothing else can take the blame."""
        low = self.mixes.narrowed(self.mixes.without(within, [key]), FAST)
        high = low | {key}
        if high >= self.mixes.closure([key]) and self.mixes.runs(high):
            return Pair(low, high)
        return self.leads[key]


class Confirmation(NamedTuple):
    failure: Literal["innocent", "hidden", "gap_left"] | None
    key: str | None
    """The lead that is innocent or hidden."""
    fresh: Fresh


class _Test(NamedTuple):
    """That `high` costs more than `low`: by `ratio`, or else because of `key`."""

    low: Mix
    high: Mix
    ratio: float = 1.0
    key: str | None = None


def confirm(ledger: Ledger, arms: Arms, random: Random) -> Confirmation:
    """Launches shuffled rounds of the mixes in the tests that are still open, until one fails."""
    gap = max(ledger.ratio(ledger.everything) - 1, 0)
    tests = [_Test(*_telling_pair(ledger, arms, key), key=key) for key in arms.leads]
    tests.append(_Test(FAST, arms.fast_with, 1 + gap / 2))
    if arms.slow_without != FAST:
        tests.append(_Test(arms.slow_without, FAST, 1 / (1 + gap / 4)))

    fresh: dict[Mix, list[int]] = defaultdict(list)
    for rounds in range(1, causes.MOST_ROUNDS + 1):
        mixes = list(dict.fromkeys(mix for test in tests for mix in (test.low, test.high)))
        if FAST in mixes and ledger.everything not in mixes and rounds <= _ROUNDS_WITH_SLOW:
            mixes.append(ledger.everything)
        for mix in random.sample(mixes, len(mixes)):
            fresh[mix].append(ledger.sample(mix, "confirm"))
        for test in tuple(tests):
            low, high = (ledger.noise.level(fresh[mix]) for mix in (test.low, test.high))
            holds = (
                causes.matters(low, high, rounds)
                if test.key
                else causes.costs_over(low, high, test.ratio, rounds)
            )
            if holds is False:
                return _failed(ledger, arms, test, fresh)
            if holds:
                tests.remove(test)
        if not tests:
            return Confirmation(None, None, fresh)
    return _failed(ledger, arms, tests[0], fresh)


def _telling_pair(ledger: Ledger, arms: Arms, key: str) -> Pair:
    """Leaving it out is faster. But 2x on top of 30x is lost in any noise, so that is tested alone."""
    pair, alone = arms.left_out(key), arms.alone(key)
    if pair != alone and key not in arms.hidden:
        added = ledger.ratio(alone.high) - ledger.ratio(alone.low)
        expected = 1 + added / ledger.ratio(pair.low)
        if expected < max(_VISIBLE, math.exp(3 * ledger.noise.width)):
            return alone if ledger.exceeds(alone.high, alone.low, max(expected, LEAST_STEP)) else pair
        least = max(expected**0.25, LEAST_STEP)
        adds = ledger.ratio(pair.high, pair.low) >= least or ledger.exceeds(pair.high, pair.low, least)
        if not adds and _is_slow_alone(ledger, arms, key):
            arms.hidden.add(key)
    return arms.kept(key) if key in arms.hidden else pair


def _is_slow_alone(ledger: Ledger, arms: Arms, key: str) -> bool:
    alone = arms.alone(key)
    return ledger.exceeds(alone.high, alone.low, 1.25)


def _failed(ledger: Ledger, arms: Arms, test: _Test, fresh: Fresh) -> Confirmation:
    if (key := test.key) is None:
        return Confirmation("gap_left", None, fresh)
    beside_others = key not in arms.hidden and arms.alone(key) != (test.low, test.high)
    return Confirmation(
        "hidden" if beside_others and _is_slow_alone(ledger, arms, key) else "innocent", key, fresh
    )


def apportion(ledger: Ledger, arms: Arms, fresh: Fresh, margin: float) -> Confirmed:
    only_with = {key: _only_with(ledger, arms, key) for key in arms.leads}

    def readings(mix: Mix) -> tuple[Sequence[int], Sequence[int]]:
        """The fast side's and its own. A mix leaves the rounds once settled, and the host may change then."""
        if mix in fresh:
            return fresh[FAST][: len(fresh[mix])], fresh[mix]
        ledger.level(mix)
        return ledger.readings[FAST], ledger.readings[mix]

    def measured(role: Role, key: str | None, mix: Mix) -> Arm:
        base, level = map(ledger.noise.level, readings(mix))
        interval = None if mix == FAST else level.interval(base, causes.CONFIDENCE)
        return Arm(role, key, mix, level.over(base), interval, len(readings(mix)[1]))

    def added(pair: Pair) -> float:
        low, high = (measured("control", None, mix).ratio for mix in pair)
        return max(high - low, 1e-9)

    # Added first and added last, averaged: for two causes that is the Shapley value.
    effects = {key: added(arms.alone(key)) + added(arms.left_out(key)) for key in arms.leads}
    hiding = len(arms.leads) > 1 and arms.hidden & arms.leads.keys()
    found = (
        ConfirmedKey(
            key=key,
            weight=effects[key] / sum(effects.values()),
            carries=tuple(arms.mixes.ordered(arms.fast_plus(key).difference(arms.leads))),
            only_with=only_with[key],
            undo_with=tuple(other for other in arms.leads if other != key and hiding and key in hiding),
        )
        for key in sorted(effects, key=lambda key: -effects[key])
    )
    listed = tuple(measured(*role) for role in _roles(arms))
    left = arms.slow_without != FAST
    sides = zip(fresh[FAST], fresh.get(ledger.everything, ()), strict=False)
    return Confirmed(
        tuple(found),
        listed,
        causes.remainder(ledger.noise, *readings(arms.slow_without), margin) if left else None,
        tuple((math.exp(fast * TICK), math.exp(slow * TICK)) for fast, slow in sides),
    )


def _only_with(ledger: Ledger, arms: Arms, key: str) -> tuple[str, ...]:
    last = arms.left_out(key)
    still_slow = max(LEAST_STEP, ledger.ratio(last.high, last.low) ** 0.25)

    def slows(pair: Pair) -> bool:
        return pair == last or ledger.exceeds(pair.high, pair.low, still_slow)

    if slows(arms.alone(key)):
        return ()
    others = {other: arms.left_out(other).low for other in arms.leads if other != key}
    return tuple(other for other, rest in others.items() if not slows(arms.toggled(key, rest)))


def _roles(arms: Arms) -> Iterator[tuple[Role, str | None, Mix]]:
    yield "fast", None, FAST
    yield "slow", None, arms.mixes.everything
    yield "fast_with", None, arms.fast_with
    yield "slow_without", None, arms.slow_without
    for key in arms.leads:
        last, first = arms.left_out(key), arms.alone(key)
        yield "left_out", key, last.low
        if last.high != arms.fast_with:
            yield "control", key, last.high
        if key in arms.hidden:
            yield "kept", key, arms.kept(key).high
        if first != last:
            yield "alone", key, first.high
            if first.low != FAST:
                yield "control", key, first.low
