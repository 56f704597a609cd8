"""The hunt: locate a step, set it aside, look at what is left of the gap, and confirm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from envlag.jobs.why.search.confirm import Arms, Confirmed, apportion, confirm
from envlag.jobs.why.search.ledger import (
    FAST,
    Exhausted,
    Launchable,
    LaunchMix,
    Ledger,
    Mix,
    Reading,
    SideBySide,
    StoppedRunning,
)
from envlag.jobs.why.search.locate import Locator, Pair, is_spread
from envlag.model.errors import OutOfBudget
from envlag.stats.gap import Pairs

Obstacle = Literal["budget", "spread", "unknown_mixes", "unconfirmed"]
Requires = Mapping[str, frozenset[str]]

_FEW, _MOST_CAUSES = 3, 6
_MOST_SETBACKS = 4

_REASONS: dict[Obstacle, str] = {
    "budget": "The run was cut short before a cause was confirmed.",
    "spread": "The gap is spread over many differences, and no few of them explain it.",
    "unknown_mixes": "The mixes that would tell the suspects apart do not install or run.",
    "unconfirmed": "No suspect held up on fresh trials.",
}
_GONE = "The gap did not show again: the slow side is slow only at times, or the host has changed."


@dataclass(frozen=True)
class Hunt:
    confirmed: Confirmed | None = None
    suspects: tuple[str, ...] = ()
    """Not confirmed and not cleared, likeliest first. Beside causes, they may hold the rest of the gap."""
    obstacle: Obstacle | None = None
    reason: str = ""
    """The obstacle as a sentence. Both are set only where no cause is confirmed."""
    opposed: tuple[tuple[str, float], ...] = ()
    """Keys that make the slow side faster, each with how many times."""
    path: tuple[Reading, ...] = ()
    """Every launch of the hunt, in order. The gap's launches are not in it."""


def hunt(
    launch: LaunchMix,
    pairs: Pairs,
    ranked: Sequence[str],
    requires: Requires,
    *,
    seed: int,
    margin: float = 0.1,
    side_by_side: SideBySide | None = None,
) -> Hunt:
    """The confirmed causes of the gap in `pairs`, or the suspects that remain and what stood in the way."""
    found = _hunt(Ledger(launch, Mix(ranked), pairs, side_by_side), ranked, requires, seed, margin)
    confirmed = found.confirmed
    if not (confirmed and confirmed.remainder and confirmed.remainder.word == "faster"):
        return found
    # The fixed side beats the fast one. Seen from there, what it is faster by has causes like any gap.
    fixed = next(arm.mix for arm in confirmed.arms if arm.role == "slow_without")
    needed_by = {key: Mix(other for other in fixed if key in requires.get(other, ())) for key in fixed}
    keys = [key for key in ranked if key in fixed]
    ledger = Ledger(lambda undone, purpose: launch(fixed - undone, purpose), Mix(keys), ())
    back = _hunt(ledger, keys, needed_by, seed, margin)
    opposed = tuple(
        (cause.key, whole.ratio / rest.ratio)
        for cause in (back.confirmed.causes if back.confirmed else ())
        if back.confirmed
        and (whole := back.confirmed.arm("fast_with"))
        and (rest := back.confirmed.arm("left_out", cause.key))
    )
    path = (*found.path, *(each._replace(mix=fixed - each.mix) for each in back.path))
    return replace(found, opposed=opposed, path=path)


def _hunt(ledger: Ledger, ranked: Sequence[str], requires: Requires, seed: int, margin: float) -> Hunt:
    if not ranked:
        return Hunt(obstacle="unconfirmed", reason="There is no difference to try.")
    search = _Search(ledger, ranked, requires, Random(seed), margin)
    try:
        search.run()
    except OutOfBudget:
        search.obstacle = "budget"
    except _Spread:
        search.obstacle = "spread"
    except Exhausted:
        pass
    return search.answer()


class _Spread(Exception):
    pass


class _Search:
    def __init__(
        self, ledger: Ledger, ranked: Sequence[str], requires: Requires, random: Random, margin: float
    ) -> None:
        self.obstacle: Obstacle = "unconfirmed"
        self._ledger, self._ranked, self._random, self._margin = ledger, ranked, random, margin
        self._mixes = Launchable(ranked, requires, ledger.runs)
        self._locator = Locator(ledger, self._mixes, ranked)
        self._leads: dict[str, Pair] = {}
        self._arms = Arms(self._mixes, self._leads)
        self._confirmed: Confirmed | None = None
        self._complete = False
        self._gone = False
        self._least_gap = 1.0
        self._stuck: list[str] = []
        """Keys that seem to matter and cannot be named."""

    def run(self) -> None:
        self._least_gap = min(max(self._ledger.ratio(self._ledger.everything) ** 0.5, 1.03), 1.2)
        for setbacks in range(_MOST_SETBACKS + 1):
            try:
                if self._attempt(setbacks):
                    return
                if self.obstacle in ("unconfirmed", "spread"):
                    self._rule_out_spread()
            except StoppedRunning:
                self.obstacle, self._stuck = "unknown_mixes", []
                if not (self._ledger.runs(FAST) and self._ledger.runs(self._ledger.everything)):
                    return
                for key, lead in tuple(self._leads.items()):
                    if not all(map(self._ledger.runs, lead)):
                        del self._leads[key]

    def _attempt(self, setbacks: int) -> bool:
        """Whether the hunt is over, either way."""
        before, self.obstacle, self._stuck = self.obstacle, "unconfirmed", []
        was_gone, self._gone = self._gone, not self._gap_stands()
        if self._gone and was_gone:
            return True
        thorough = not self._gone and self._gather()
        if self._confirmed and {cause.key for cause in self._confirmed.causes} == self._leads.keys():
            self._complete = thorough
            return True
        while self._leads and self._gap_stands():
            result = confirm(self._ledger, self._arms, self._random)
            if result.failure is None:
                self._confirmed = apportion(self._ledger, self._arms, result.fresh, self._margin)
                # The fresh trials may show a remainder that the search's few launches missed.
                self._complete = thorough and not self._stuck and self._remainder() is None
                return self._complete or (before == self.obstacle if self._stuck else not thorough)
            if result.key is None:
                break
            if result.failure == "hidden":
                self._arms.hidden.add(result.key)
                continue
            lead = self._leads.pop(result.key)
            self._arms.hidden.clear()
            self._locator.doubt(result.key)
            if setbacks < 2:
                self._ledger.forget(mix for mix in lead if mix not in result.fresh)
                return False
            break
        # Noise can mimic any obstacle, so it is believed the second time in a row.
        if self.obstacle == before != "unconfirmed":
            return True
        self._start_afresh()
        return False

    def _gap_stands(self) -> bool:
        """Without a gap, any key would explain all of it."""
        return self._ledger.exceeds(self._ledger.everything, FAST, self._least_gap)

    def _gather(self) -> bool:
        """Adds leads, and says whether they leave nothing of the gap that is worth a search."""
        while remainder := self._remainder():
            if len(self._leads) == _MOST_CAUSES:
                self.obstacle = "spread"
                return False
            lead = self._locator.locate(*remainder)
            if lead is None or len(self._leads) == _FEW:
                self._rule_out_spread()
            if lead is None:
                if self._ledger.exceeds(remainder.high, remainder.low, 1.1):
                    self.obstacle = "spread"
                return False
            if len(lead.keys) > 1:
                self.obstacle, self._stuck = "unknown_mixes", self._mixes.ordered(lead.keys)
                return False
            self._leads[min(lead.keys)] = lead
        return True

    def _remainder(self) -> Pair | None:
        """Two mixes between which more of the gap lies."""
        ledger = self._ledger
        if not self._leads:
            return Pair(FAST, ledger.everything)
        gap = max(ledger.ratio(ledger.everything) - 1, 0.1)
        # A tenth of the gap, yet above the noise, below what fails a confirmation, and any 1.25x.
        worth = min(max(gap / 10, 0.1), gap / 5, 0.25)
        # Without the known causes first: a small one stands out there, and would drown beside them.
        if ledger.is_apart(self._arms.slow_without, FAST, 1 + worth):
            remainder, side = Pair(FAST, self._arms.slow_without), FAST
        # The fix is complete by now, so beside a large cause only a large partner is worth the launches.
        elif ledger.is_apart(ledger.everything, self._arms.fast_with, 1 + max(worth, min(gap / 20, 0.5))):
            remainder, side = Pair(self._arms.fast_with, ledger.everything), ledger.everything
        else:
            return None
        # The sides were measured first, so a host that has changed since looks just like a remainder.
        if ledger.has_moved(side, max(ledger.ratio(remainder.high, remainder.low) ** 0.5, 1.1)):
            self._start_afresh()
            return self._remainder()
        return remainder

    def _start_afresh(self) -> None:
        """The host may have changed since the early readings, and the gap with it."""
        self._ledger.forget(self._ledger.readings)
        for _ in range(3):
            for mix in self._random.sample([FAST, self._ledger.everything], 2):
                self._ledger.sample(mix)

    def _rule_out_spread(self) -> None:
        if not self._confirmed and is_spread(self._ledger, self._mixes, self._random):
            raise _Spread

    def answer(self) -> Hunt:
        path = tuple(self._ledger.path)
        if not self._confirmed:
            obstacle, suspects = self.obstacle, self._suspects(self._uncleared())
            return Hunt(
                suspects=suspects,
                obstacle=obstacle,
                reason=_GONE if self._gone and obstacle == "unconfirmed" else _REASONS[obstacle],
                path=path,
            )
        named = {cause.key for cause in self._confirmed.causes}
        rest = () if self._complete else self._suspects(self._ledger.everything)
        suspects = tuple(key for key in rest if key not in named)
        return Hunt(self._confirmed, suspects, path=path)

    def _suspects(self, uncleared: Mix) -> tuple[str, ...]:
        others = [] if self._stuck else [key for key in self._ranked if key in uncleared]
        others.sort(key=lambda key: -self._locator.belief[key])
        return tuple(dict.fromkeys([*self._leads, *self._stuck, *others]))

    def _uncleared(self) -> Mix:
        """The smallest mix as slow as the slow side. A fast mix clears nothing: it may hold half a pair."""
        ledger = self._ledger
        launched = [mix for mix, readings in ledger.readings.items() if readings]
        if self.obstacle != "budget" or ledger.everything not in launched:
            return ledger.everything
        slow = ledger.level(ledger.everything)
        as_slow = [mix for mix in launched if mix and slow.exceeds(ledger.level(mix), 1.15) < 0.1]
        return min(as_slow, key=len, default=ledger.everything)
