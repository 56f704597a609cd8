"""The fastest settings for this host: build once, search, confirm, and write down what to change."""

from dataclasses import dataclass, replace
from statistics import fmean

from envlag.jobs import results
from envlag.jobs.advise import advising, applying
from envlag.jobs.advise.search import Point
from envlag.jobs.advise.space import Situation
from envlag.jobs.reports import Finished
from envlag.measure.options import Options
from envlag.measure.session import Session, Side, opened
from envlag.model.advice import Space
from envlag.model.errors import OutOfBudget
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.trial import Purpose, Trial
from envlag.render.sentences import format_cost
from envlag.store.runs import RunFolder

_PATIENCE = 5  # times the starting point's launch, after which another cannot win and is ended
_SHORTEST_DEADLINE = 60.0
# What the search leaves for confirming: a third of the budget, or up to 60% to afford 24 launches.
_LEAST_KEPT, _MOST_KEPT, _LAUNCHES_KEPT = 1 / 3, 0.6, 24


def advise(subject: Matrix | RunFolder, options: Options, progress: Progress) -> Finished:
    with opened("advise", subject, options, progress) as current:
        plan, preparation, trials = current.plan, current.preparation, current.trials
        start, complete = plan.matrix.cells[0].name, False
        try:
            space = _space(current) if start in preparation.locks else None
            preparation.build()
            if space and start in preparation.ready:
                _announce(space, progress)
                search = advising.search_so_far(plan, space, advising.forgiving(plan, trials))
                search.run(_Bench(current, space, progress).measure, plan.seed)
            complete = True
        except KeyboardInterrupt:
            progress.say("Interrupted. Every finished trial is kept.")
        current.interrupted = not complete
        result = results.of_session(current, {plan.matrix.scenarios[0].name: [start]})
        return results.store(current, advising.advised(plan, current.folder, trials, result))


def _space(current: Session) -> Space:
    """It is stored, so that a resumed run searches the same one."""
    if stored := advising.stored_space(current.folder):
        return stored
    plan, preparation, host = current.plan, current.preparation, current.folder.host()
    (cell,), (scenario,) = plan.matrix.cells, plan.matrix.scenarios
    admit = preparation.runtimes.of(cell.environment).admit
    lock = preparation.locks[cell.name]
    space = Situation(scenario, cell.environment, lock, host.cores, len(host.gpus), admit).space(plan.wishes)
    current.folder.write_text(advising.SPACE_FILE, space.model_dump_json(indent=1) + "\n")
    return space


def _announce(space: Space, progress: Progress) -> None:
    for setting in space.settings:
        first, *others = (value.label for value in setting.values)
        if others:
            progress.say(f"Searching {setting.name}: {', '.join([f'{first} (now)', *others])}")


@dataclass
class _Bench:
    current: Session
    space: Space
    progress: Progress

    def measure(self, point: Point, round: int | None) -> float | None:
        plan, launcher = self.current.plan, self.current
        if round is None and self._done() and launcher.left <= self._kept():
            raise OutOfBudget
        if round and launcher.trials[-1].round != round:  # a round that has begun is finished
            if launcher.left <= 0:
                raise OutOfBudget
            if launcher.trials[-1].round is None:
                self.progress.say("Confirming the best against the starting point, on fresh trials.")
        # A first launch reads its files from the disk, and later ones from memory.
        cold = not self._done() and not plan.matrix.scenarios[0].phases
        if cold and self._launch(point, "warmup", None).outcome.ending != "done":
            return None
        trial = self._launch(point, "sample" if round else "search", round)
        cost = advising.cost_of(plan, trial)
        if cost is None or not round:
            unit = "bytes" if plan.metric == "memory" else trial.outcome.unit
            ending = trial.outcome.reason.partition("\n")[0]
            self.progress.say(f"  {trial.cell}: {format_cost(cost, unit) if cost else f'failed. {ending}'}")
        return cost

    def _done(self) -> list[Trial]:
        return [trial for trial in self.current.trials if trial.outcome.ending == "done"]

    def _kept(self) -> float:
        budget, rounds = self.current.budget, _LAUNCHES_KEPT * fmean(t.elapsed for t in self._done())
        return min(_MOST_KEPT * budget, max(_LEAST_KEPT * budget, rounds))

    def _launch(self, point: Point, purpose: Purpose, round: int | None) -> Trial:
        plan, start = self.current.plan, self.current.plan.matrix.cells[0].name
        sets = applying.sets_of(self.space.settings, point)
        scenario = applying.scenario_with(plan.matrix.scenarios[0], sets)
        if any(point):
            usual = max(trial.elapsed for trial in self._done() if trial.cell == start)
            patience = max(_SHORTEST_DEADLINE, _PATIENCE * usual)
            scenario = scenario.model_copy(update={"deadline": min(patience, scenario.deadline or patience)})
        ready = self.current.preparation.ready[start]
        ready = replace(ready, environment=applying.environment_with(ready.environment, sets))
        cell = advising.name_of(plan, self.space, point)
        trial = self.current._launch(Side(cell, scenario, lambda: ready), purpose, round)
        assert trial
        return trial
