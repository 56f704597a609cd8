"""The measuring loop: launches rounds until every verdict is in or the budget is spent."""

from collections.abc import Mapping, Sequence

from envlag.measure.launcher import Launcher
from envlag.measure.schedule import Round, next_round, rest_of_round
from envlag.measure.standing import Standing
from envlag.model.progress import Progress
from envlag.model.run import Plan
from envlag.runtimes.trials import Ready


class Rounds:
    def __init__(
        self,
        plan: Plan,
        ready: Mapping[str, Ready],
        cells: Mapping[str, Sequence[str]],
        launcher: Launcher,
        progress: Progress,
    ) -> None:
        """`cells` maps each scenario to those that can run it."""
        self._plan, self._ready, self._cells = plan, ready, cells
        self._launcher, self._progress = launcher, progress
        self._scenarios = {scenario.name: scenario for scenario in plan.matrix.scenarios}

    def measure(self) -> None:
        trials = self._launcher.trials
        if trials and (last := trials[-1]).round:
            earlier = [t for t in trials if (t.scenario, t.round) != (last.scenario, last.round)]
            before = Standing(self._plan, last.scenario, self._cells[last.scenario], earlier)
            self.launch(rest_of_round(self._standing(last.scenario), before))
        standings = {name: self._standing(name) for name in self._scenarios}
        while upcoming := next_round(list(standings.values()), self._launcher.left):
            self.launch(upcoming)
            standing = standings[upcoming.scenario] = self._standing(upcoming.scenario)
            for cell in standing.candidates:
                comparison = standing.comparison(cell, self._plan.metric) if cell in upcoming.cells else None
                if comparison and comparison.verdict.final:
                    self._progress.decided(comparison)

    def _standing(self, scenario: str) -> Standing:
        return Standing(self._plan, scenario, self._cells[scenario], self._launcher.trials)

    def launch(self, upcoming: Round) -> None:
        scenario = self._scenarios[upcoming.scenario]
        known = {trial.cell for trial in self._launcher.trials if trial.scenario == scenario.name}
        # A first launch reads its files from the disk, and later ones from memory.
        cold = [] if scenario.phases else [cell for cell in upcoming.cells if cell not in known]
        for cell in cold:
            self._one(cell, upcoming, None)
        if cold and self._standing(scenario.name).failed.keys() & set(cold):
            return  # the round is planned again without them
        for cell in upcoming.cells:
            self._one(cell, upcoming, upcoming.number)

    def _one(self, cell: str, upcoming: Round, number: int | None) -> None:
        scenario = self._scenarios[upcoming.scenario]
        trial = self._launcher.launch(
            self._ready[cell], cell, scenario, "sample" if number else "warmup", number
        )
        if trial.outcome.ending != "done":
            self._progress.say(f"{scenario.name} failed in {cell}. {trial.outcome.reason.splitlines()[0]}")
