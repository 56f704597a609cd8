"""Gives the search its launches: names each mix, builds it once, and asks the session for a trial of it."""

import time
from collections.abc import Callable, Sequence
from functools import cache

from envlag.differences.slots import Locked
from envlag.measure.session import Session, Side
from envlag.measure.standing import Standing
from envlag.model.errors import BuildFailed, CannotRunHere, Unsolvable
from envlag.model.explanation import TriedMix
from envlag.model.trial import Purpose, Trial
from envlag.runtimes import surveys
from envlag.runtimes.contents.workshop import PATIENCE
from envlag.runtimes.runtime import Mixer
from envlag.runtimes.trials import Ready
from envlag.stats.gap import Gap, Pairs, judge_gap
from envlag.stats.pace import Race, step_errors

_PATIENCE = 10  # times the slower side's launch, after which a mix is taken to hang

_Key = tuple[tuple[str, ...], str | None]
"""The differences that a mix takes from the slow side, and any other release that it tries."""


class MixTrials:
    def __init__(self, session: Session, mixer: Mixer) -> None:
        self.session, self.mixer = session, mixer
        fast, slow = session.plan.matrix.cells
        scenario = session.plan.matrix.scenarios[0]
        self.sides = session.side(fast.name, scenario), session.side(slow.name, scenario)
        self.notices: list[str] = []
        self.tried: dict[_Key, TriedMix] = {(mix.taken, mix.release): mix for mix in session.folder.mixes()}
        self._mixes: dict[_Key, Side] = {}

    @property
    def locked(self) -> tuple[Locked, Locked]:
        locks = self.session.preparation.locks
        fast, slow = (Locked(cell.environment, locks[cell.name]) for cell in self.session.plan.matrix.cells)
        return fast, slow

    def standing(self, sides: Sequence[Side], trials: Sequence[Trial]) -> Standing:
        return Standing(self.session.plan, sides[0].code.name, [side.name for side in sides], trials)

    def pairs(self, sides: Sequence[Side], trials: Sequence[Trial]) -> Pairs:
        standing = self.standing(sides, trials)
        return [] if standing.failed else standing.pairs(sides[1].name, self.session.plan.metric)

    def gap(self, sides: Sequence[Side], trials: Sequence[Trial]) -> Gap:
        steps = step_errors(self.standing(sides, trials).paces(sides[1].name))
        return judge_gap(self.pairs(sides, trials), self.session.plan.min_gap, steps)

    def mix(
        self,
        taken: frozenset[str],
        make: Callable[[], Locked],
        release: str | None = None,
        patience: float = PATIENCE,
    ) -> Side:
        """`make` is only called when a trial is due that is not stored. `patience` is with compiling."""
        key = tuple(sorted(taken)), release
        if key not in self.tried:
            name = f"mix {len(self.tried) + 1}"
            clashes = name in (side.name for side in self.sides)
            self._note(TriedMix(cell=f"{name}'" if clashes else name, taken=key[0], release=release))
        if key not in self._mixes:
            scenario = self.sides[0].code
            side = Side(
                self.tried[key].cell, scenario, cache(lambda: self._build(key, make, patience)), cold=False
            )
            longest = max(trial.elapsed for trial in self.session.trials if trial.round)
            self._mixes[key] = side if scenario.deadline else side.impatient(_PATIENCE * longest)
        return self._mixes[key]

    def cost(self, side: Side, purpose: Purpose) -> float | None:
        """Of one more trial. A mix that fails has none, and nor has one that did less work than the sides."""
        session = self.session
        standing, slow = self.standing(self.sides, session.trials), self.sides[1].name
        rounds = standing.paired(slow)
        # It is set beside the sides' rounds, so it is timed as they were. Only a search may end it early.
        race = Race.of(standing.paces(slow)) if purpose == "search" else None
        trial = session.trial(side, purpose, like=rounds[-1][0], race=race)
        if not trial or trial.outcome.ending != "done":
            return trial.projected if trial else None
        mix = next((mix for mix in self.tried.values() if mix.cell == side.name), None)
        if mix and (evidence := session.less_work(trial, rounds[0])):
            self._note(mix.but(problem=f"It did not do the work: {evidence}."))
            return None
        return trial.outcome.value(session.plan.metric) or None

    def ratio(self, base: Side, other: Side) -> float | None:
        """From one launch of each, side by side, if the sides' own rounds were launched that way."""
        rounds = self.standing(self.sides, self.session.trials).paired(self.sides[1].name)
        if rounds[-1][0].method == "whole":
            return None
        trials = self.session.side_by_side([base, other], "search", like=rounds[-1][0])
        costs = [trial.outcome.cost for trial in trials if trial.outcome.cost]
        return costs[1] / costs[0] if len(costs) == 2 else None

    def _build(self, key: _Key, make: Callable[[], Locked], patience: float) -> Ready | None:
        start, ready, problem = time.monotonic(), None, ""
        try:
            with self.session.progress.step(f"Building {self.tried[key].cell}", quiet=True):
                ready = self._launchable(make(), patience)
        except (Unsolvable, BuildFailed, CannotRunHere) as error:
            problem = error.what
        self._note(self.tried[key].but(problem=problem, seconds=time.monotonic() - start))
        return ready

    def _launchable(self, mix: Locked, patience: float) -> Ready:
        preparation, environment = self.session.preparation, mix.environment
        runtime = preparation.runtimes.of(environment)
        runtime.admit(environment)
        if environment.existing:
            places = (
                r.place for r in preparation.ready.values() if r.environment.existing == environment.existing
            )
            return Ready(runtime, next(places), environment, is_mix=True)
        place = self.mixer.build(mix.lock, environment, self.session.progress, patience)
        ready = Ready(runtime, place, environment, is_mix=True)
        surveys.check(surveys.survey(ready), mix.lock)
        return ready

    def _note(self, mix: TriedMix) -> None:
        self.tried[mix.taken, mix.release] = mix
        self.session.folder.write_mixes(self.tried.values())
