"""Gives the search its launches: names each mix, builds it once, and asks the session for a trial of it."""

import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache
from typing import Self

from envlag.differences.slots import Locked
from envlag.measure import work
from envlag.measure.session import Session, Side
from envlag.measure.standing import Standing
from envlag.model.errors import BuildFailed, CannotRunHere, Unsolvable
from envlag.model.explanation import TriedMix
from envlag.model.scenario import Scenario
from envlag.model.trial import Purpose, Trial
from envlag.runtimes import surveys
from envlag.runtimes.contents.workshop import PATIENCE
from envlag.runtimes.runtime import Mixer
from envlag.runtimes.trials import Ready
from envlag.stats.gap import Gap, Pairs, judge_gap
from envlag.stats.pace import Race, step_errors

_PATIENCE = 10  # times the slower side's launch, after which a mix is taken to hang

_Key = tuple[str, tuple[str, ...], str | None]
"""A mix's search, the differences that it takes from the slow side, and any other release that it tries."""


class MixTrials:
    def __init__(self, session: Session, mixer: Mixer) -> None:
        self.session, self.mixer = session, mixer
        cells, scenario = session.plan.matrix.cells, session.plan.matrix.scenarios[0]
        self.sides: Sequence[Side] = [session.side(cell.name, scenario) for cell in cells]
        locks = session.preparation.locks
        self.locked: Sequence[Locked] = [
            Locked.of(each, locks[each.name]) for each in cells if each.name in locks
        ]
        self.stage = ""
        self.notices: list[str] = []
        self.tried = {(mix.stage, mix.taken, mix.release): mix for mix in session.folder.mixes()}
        self._mixes: dict[_Key, Side] = {}

    def between(self, sides: Sequence[Side], locked: Sequence[Locked], stage: str) -> Self:
        """For another search in the same run."""
        inner = copy(self)
        inner.sides, inner.locked, inner.stage = sides, locked, f"{self.stage} {stage}".strip()
        return inner

    @property
    def names(self) -> tuple[str, str]:
        return self.sides[0].name, self.sides[1].name

    def standing(self, sides: Sequence[Side], trials: Sequence[Trial]) -> Standing:
        return Standing(self.session.plan, sides[0].code.name, [side.name for side in sides], trials)

    def pairs(self, sides: Sequence[Side], trials: Sequence[Trial]) -> Pairs:
        standing = self.standing(sides, trials)
        return [] if standing.failed else standing.pairs(sides[1].name, self.session.plan.metric)

    def gap(self, sides: Sequence[Side], trials: Sequence[Trial], least: float | None = None) -> Gap:
        steps = step_errors(self.standing(sides, trials).paces(sides[1].name))
        return judge_gap(self.pairs(sides, trials), least or self.session.plan.min_gap, steps)

    def establish_gap(self, least: float | None = None) -> Gap:
        def wanted(so_far: Sequence[Trial]) -> Iterator[Sequence[Side]]:
            if not self.refusal(so_far) and self.gap(self.sides, so_far, least).status == "open":
                yield self.sides

        self.session.rounds(wanted)
        return self.gap(self.sides, self.session.trials, least)

    def refusal(self, so_far: Sequence[Trial]) -> str:
        """Why the two sides cannot be searched, if they cannot."""
        standing, (fast, slow) = self.standing(self.sides, so_far), self.names
        if standing.failed:
            return f"The script fails in {' and in '.join(standing.failed)}, so there was no search."
        if unequal := standing.unequal(slow):
            return unequal.reason
        paired, plan = standing.paired(slow), standing.plan
        if len(paired) > len(standing.pairs(slow, plan.metric)):
            return f"The launches gave no {plan.metric} to compare."
        if not work.is_vouched_for(plan, standing.scenario) and (amounts := work.reported_work(paired)):
            return (
                f"The sides did different amounts of work, {amounts[0]:g} units in {fast} and"
                f" {amounts[1]:g} in {slow}, so there was no search. Make them do the same, or add"
                " `--same-work` to go by the cost of a unit."
            )
        return ""

    def mix(
        self,
        taken: frozenset[str],
        make: Callable[[], Locked | Ready],
        release: str | None = None,
        patience: float = PATIENCE,
        *,
        code: Scenario | None = None,
        name: str = "",
    ) -> Side:
        """`make` is only called when a trial is due that is not stored. `patience` is with compiling."""
        key = self.stage, tuple(sorted(taken)), release
        if key not in self.tried:
            name = name or f"mix {len(self.tried) + 1}"
            name += "'" * any(name == cell.name for cell in self.session.plan.matrix.cells)
            self._note(TriedMix(cell=name, stage=self.stage, taken=key[1], release=release))
        if key not in self._mixes:
            scenario = code or self.sides["commit" in taken].code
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

    def _build(self, key: _Key, make: Callable[[], Locked | Ready], patience: float) -> Ready | None:
        start, ready, problem = time.monotonic(), None, ""
        try:
            with self.session.progress.step(f"Building {self.tried[key].cell}", quiet=True):
                ready = made if isinstance(made := make(), Ready) else self._launchable(made, patience)
        except (Unsolvable, BuildFailed, CannotRunHere) as error:
            problem = error.what
        self._note(self.tried[key].but(problem=problem, seconds=time.monotonic() - start))
        return ready

    def _launchable(self, mix: Locked, patience: float) -> Ready:
        preparation, environment = self.session.preparation, mix.environment
        runtime = preparation.runtimes.of(environment)
        runtime.admit(environment)
        if environment.existing:
            ground = environment.existing, environment.apt
            known = (
                r for r in preparation.ready.values() if (r.environment.existing, r.environment.apt) == ground
            )
            ready = next(known, None) or surveys.open_existing(runtime, environment)[0]
            return Ready(runtime, ready.place, environment, is_mix=True)
        place = self.mixer.build(mix.lock, environment, self.session.progress, patience)
        ready = Ready(runtime, place, environment, is_mix=True)
        surveys.check(surveys.survey(ready), mix.lock)
        return ready

    def _note(self, mix: TriedMix) -> None:
        self.tried[mix.stage, mix.taken, mix.release] = mix
        self.session.folder.write_mixes(self.tried.values())
