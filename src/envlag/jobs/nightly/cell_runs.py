"""The runs of one cell's night. Each is an ordinary `run`, `compare` or `why`, between exact locks."""

import itertools
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from typing import Literal

from envlag.jobs.compare.stages import run
from envlag.jobs.reports import Finished
from envlag.jobs.why.stages import why
from envlag.measure.code import code_digest
from envlag.measure.options import Options
from envlag.measure.session import deadline_of, spent
from envlag.model.host import Host, RuntimeName
from envlag.model.matrix import Cell, Matrix
from envlag.model.nightly import CellJob, Snapshot
from envlag.model.progress import Progress
from envlag.model.run import Plan
from envlag.model.scenario import Scenario
from envlag.model.trial import Trial
from envlag.store.runs import RunFolder, without_credentials

_NEXT_TO_NOTHING = 1e-3  # a budget of 0 would mean the default


@dataclass(frozen=True)
class CellRuns:
    job: CellJob
    runtime: RuntimeName
    host: Host
    progress: Progress

    def trials(self) -> list[Trial]:
        folders = (RunFolder(plan.parent) for plan in self.job.folder.glob("*/run.json"))
        return [trial for folder in folders for trial in folder.trials()]

    @property
    def left(self) -> float:
        return self.job.budget - spent(self.trials())

    def make(
        self,
        task: Literal["run", "compare", "why"],
        name: str,
        sides: Mapping[str, Snapshot],
        scenarios: Sequence[Scenario],
        share: float = 1.0,
        min_gap: float = Options.min_gap,
    ) -> Finished:
        """It may spend `share` of what the cell has left."""
        plan = self._plan(task, sides, scenarios, min_gap)
        folder = self._folder(name, plan, sides)
        budget = max(spent(folder.trials()) + share * max(self.left, 0), _NEXT_TO_NOTHING)
        options = Options(budget=budget, script_flags=False)
        if task == "why":
            return why(folder, options, self.progress)
        return run(task, folder, options, self.progress)

    def _plan(
        self,
        task: Literal["run", "compare", "why"],
        sides: Mapping[str, Snapshot],
        scenarios: Sequence[Scenario],
        min_gap: float,
    ) -> Plan:
        cells = tuple(Cell(name=name, environment=side.environment) for name, side in sides.items())
        return Plan(
            task=task,
            envlag=version("envlag"),
            started=datetime.now().astimezone(),
            runtime=self.runtime,
            matrix=Matrix(name=self.job.cell.name, cells=cells, scenarios=tuple(map(self._timed, scenarios))),
            metric=self.job.metric,
            margin=self.job.margin,
            budget=self.job.budget,
            seed=secrets.randbits(32),
            sources={scenario.name: code_digest(scenario) for scenario in scenarios},
            min_gap=min_gap,
        )

    def _timed(self, scenario: Scenario) -> Scenario:
        """A trial must not time out only because its run came last and got little of the budget."""
        return scenario.model_copy(update={"deadline": deadline_of(scenario, self.job.budget)})

    def _folder(self, name: str, plan: Plan, sides: Mapping[str, Snapshot]) -> RunFolder:
        """A new one, or the one in which this very comparison was begun."""
        locks = {cell: side.lock for cell, side in sides.items()}
        for number in itertools.count(1):
            folder = RunFolder(self.job.folder / (name if number == 1 else f"{name}.{number}"))
            if not (folder.path / "run.json").exists():
                for cell, lock in locks.items():
                    folder.write_lock(plan, cell, lock)
                folder.begin(plan, self.host)
            stored = folder.plan()
            if (folder.host().id, _subject(stored), folder.locks(stored)) == (
                self.host.id,
                _subject(plan),
                locks,
            ):
                return RunFolder(folder.path, stored.model_copy(update={"matrix": plan.matrix}))
        raise AssertionError


def _subject(plan: Plan) -> object:
    scenarios = [scenario.model_dump(exclude={"deadline"}) for scenario in plan.matrix.scenarios]
    return plan.runtime, plan.sources, scenarios, without_credentials(plan.matrix).cells
