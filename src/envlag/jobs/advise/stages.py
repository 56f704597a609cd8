"""`advise`, stage by stage: build once, search, confirm on fresh rounds, and write down what to change."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

from envlag.config.environments import dump_environment
from envlag.jobs import results
from envlag.jobs.advise import space as spaces
from envlag.jobs.advise.search import Attempt, Point, Search, grid
from envlag.jobs.reports import Finished
from envlag.measure import work
from envlag.measure.opening import opened
from envlag.measure.options import Options
from envlag.measure.session import Session, Side
from envlag.measure.standing import Standing, disturbances
from envlag.model.advice import Advice, Space, Tried, Value
from envlag.model.errors import OutOfBudget
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.run import Plan, Result
from envlag.model.secrets import masked_param
from envlag.model.trial import UNCOUNTED, Trial
from envlag.model.verdict import Comparison
from envlag.render.sentences import count, format_cost
from envlag.store import formats
from envlag.store.runs import RunFolder

_SPACE_FILE, _ADVISED_FILE = "space.json", "advised.yaml"
_PATIENCE = 5  # times the starting point's launch, after which another cannot win and is ended
# What the search leaves for fresh rounds: a third of the budget, or up to 60% to afford 24 launches.
_LEAST_KEPT, _MOST_KEPT, _LAUNCHES_KEPT = 1 / 3, 0.6, 24


def advise(subject: Matrix | RunFolder, options: Options, progress: Progress) -> Finished:
    with opened("advise", subject, options, progress) as session:
        plan, preparation = session.plan, session.preparation
        start, stored = plan.matrix.cells[0].name, len(session.trials)
        with session.interruptible():
            space = _space(session) if start in preparation.locks else None
            preparation.build()
            if space and start in preparation.ready:
                combinations = _Combinations(plan, space)
                _search(session, combinations)
                _confirm(session, combinations, stored)
        result = results.of_session(session, {plan.matrix.scenarios[0].name: [start]})
        return results.store(session, advised(plan, session.folder, session.trials, result))


def stored_space(folder: RunFolder) -> Space | None:
    file = folder.path / _SPACE_FILE
    return formats.read(Space, file) if file.exists() else None


class _Combinations:
    """Between the search's points and the session's sides and trials."""

    def __init__(self, plan: Plan, space: Space) -> None:
        self.plan, self.settings, self.start = plan, space.settings, plan.matrix.cells[0].name
        self._points = {self.name(point): point for point in grid(self.settings)}
        self._problems: dict[int, str] = {}

    def name(self, point: Point) -> str:
        return spaces.cell_name(self.settings, point, self.start)

    def side(self, session: Session, point: Point) -> Side:
        sets, usual = spaces.sets_of(self.settings, point), session.preparation.ready[self.start]
        ready = replace(usual, environment=spaces.environment_with(usual.environment, sets))
        code = spaces.scenario_with(self.plan.matrix.scenarios[0], sets)
        # All of them launch from the same files, so the starting point's warm-up serves for all.
        side = Side(self.name(point), code, lambda: ready, cold=not any(point))
        own = (trial.elapsed for trial in self._of_start(session.trials))
        return side.impatient(_PATIENCE * max(own)) if any(point) else side

    def problem(self, trial: Trial, trials: Sequence[Trial]) -> str:
        """Why it has no cost that counts: it failed, or it did less than the starting point."""
        if trial.number not in self._problems:
            problem = ""
            if not trial.outcome.value(self.plan.metric):
                first, *log = trial.outcome.reason.strip().splitlines() or ["It gave nothing to compare."]
                problem = f'{first} Its last line: "{log[-1].strip()[:200]}".' if log else first
            elif trial.cell != self.start and (
                less := work.less_work(self.plan, trial, self._of_start(trials)[:1])
            ):
                problem = f"It did not do the same work: {less}."
            self._problems[trial.number] = problem
        return self._problems[trial.number]

    def launch(self, trial: Trial, trials: Sequence[Trial]) -> Attempt:
        cost = None if self.problem(trial, trials) else trial.outcome.value(self.plan.metric)
        return Attempt(self._points[trial.cell], trial.round, cost)

    def counted(self, trials: Sequence[Trial], resumed_at: int = 0) -> list[Trial]:
        """Without the starting point's failures that it has run since, or that come before `resumed_at`."""
        last = max((trial.number for trial in self._of_start(trials)), default=0)
        return [
            trial
            for place, trial in enumerate(trials)
            if trial.cell in self._points
            and trial.purpose != "retaken"
            and (trial.purpose != "warmup" or trial.outcome.ending != "done")
            if trial.cell != self.start
            or not self.problem(trial, trials)
            or (trial.number > last and place >= resumed_at)
        ]

    def search(self, counted: Sequence[Trial]) -> Search:
        return Search(self.settings, self.plan.margin, [self.launch(trial, counted) for trial in counted])

    def _of_start(self, trials: Sequence[Trial]) -> list[Trial]:
        own = (trial for trial in trials if trial.cell == self.start and trial.purpose not in UNCOUNTED)
        return [trial for trial in own if trial.outcome.value(self.plan.metric)]


def _space(session: Session) -> Space:
    """It is stored, so that a resumed run searches the same one."""
    if stored := stored_space(session.folder):
        return stored
    plan, preparation, host = session.plan, session.preparation, session.folder.host()
    (cell,), (scenario,) = plan.matrix.cells, plan.matrix.scenarios
    lock, admit = preparation.locks[cell.name], preparation.runtimes.of(cell.environment).admit
    situation = spaces.Situation(scenario, cell.environment, lock, host.cores, len(host.gpus), admit)
    space = situation.space(plan.wishes)
    session.folder.write_text(_SPACE_FILE, space.model_dump_json(indent=1) + "\n")
    return space


def _search(session: Session, combinations: _Combinations) -> None:
    for setting in combinations.settings:
        first, *others = (value.label for value in setting.values)
        if others:
            session.progress.say(f"Searching {setting.name}: {', '.join([f'{first} (now)', *others])}")

    def measure(point: Point) -> float | None:
        trial = session.trial(combinations.side(session, point), "search", keep=_kept(session))
        assert trial
        cost = combinations.launch(trial, session.trials).cost
        unit = "bytes" if session.plan.metric == "memory" else trial.outcome.unit
        said = format_cost(cost, unit) if cost else f"dropped. {combinations.problem(trial, ())}"
        session.progress.say(f"  {trial.cell}: {said}")
        return cost

    search = combinations.search([])
    session.forgive(combinations.side(session, search.start))
    with suppress(OutOfBudget):
        search.explore(measure)


def _kept(session: Session) -> float:
    times = [trial.elapsed for trial in session.trials if trial.outcome.ending == "done"]
    rounds = _LAUNCHES_KEPT * fmean(times or [0])
    return min(_MOST_KEPT * session.budget, max(_LEAST_KEPT * session.budget, rounds))


def _confirm(session: Session, combinations: _Combinations, resumed_at: int) -> None:
    announced = set[str]()

    def wanted(trials: Sequence[Trial]) -> Iterator[list[Side]]:
        if points := combinations.search(combinations.counted(trials, resumed_at)).next_round():
            sides = [combinations.side(session, point) for point in points]
            if (winner := sides[0].name) not in announced:
                announced.add(winner)
                session.progress.say(f"Confirming {winner} on fresh trials.")
            yield sides

    session.rounds(wanted)


def advised(plan: Plan, folder: RunFolder, trials: Sequence[Trial], result: Result) -> Result:
    """Adds the advice to `result`. The trials alone decide it, so a killed run has some too."""
    space = stored_space(folder) or Space(settings=())
    combinations = _Combinations(plan, space)
    trials, start = combinations.counted(trials), combinations.start
    search = combinations.search(trials)
    failed = [each for each in result.failed if not (each.cell == start and each.scenario)]
    failed += [results.failure(t) for t in trials if t.cell == start and t.outcome.ending != "done"][-1:]
    winner, unfinished = search.winner(), search.next_point() is not None
    compared = _comparisons(combinations, trials, search, winner) if winner else []
    notices = [] if compared else list(disturbances([trial.outcome for trial in trials]))
    (folder.path / _ADVISED_FILE).unlink(missing_ok=True)  # a resumed run may conclude otherwise
    if compared and (point := search.advised()):
        advice = _change(plan, folder, space, point)
        if unfinished and result.complete:
            notices.append("The budget ended the search early, so it may have missed better.")
    elif failed or search.start in search.failed:
        ran = any(launch.cost for launch in search.launches)
        ending = "ran, and then failed. `--resume` tries it again." if ran else "does not run."
        advice = Advice(outcome="inconclusive", reason=f"The starting point {ending}")
    else:
        advice = _no_change(combinations, search, unfinished, result.complete)
    return result.but(
        advice=advice.but(space=_without_secrets(space), tried=_tried(combinations, search, trials)),
        failed=failed,
        out_of_budget=result.complete and not failed and (unfinished or bool(search.next_round())),
        comparisons=[each for each in compared if each.metric == plan.metric],
        also_compared=[each for each in compared if each.metric != plan.metric],
        notices=(*result.notices, *notices),
    )


def _without_secrets(space: Space) -> Space:
    """The result is shared, and the run's own copy of the space is not."""

    def shown(value: Value) -> Value:
        return value.but(sets=masked_param("", dict(value.sets)))

    return space.but(settings=[each.but(values=tuple(map(shown, each.values))) for each in space.settings])


def _comparisons(
    combinations: _Combinations, trials: Sequence[Trial], search: Search, winner: Point
) -> list[Comparison]:
    plan, cells = combinations.plan, [combinations.start, combinations.name(winner)]
    if not (verdict := search.verdict(winner)):
        return []
    # Each of these trials has been checked for its work already.
    standing = Standing(plan.but(same_work=True), plan.matrix.scenarios[0].name, cells, trials)
    found = (standing.comparison(cells[1], metric) for metric in (plan.metric, *standing.other_metrics()))
    return [each.but(verdict=verdict) if each.metric == plan.metric else each for each in found if each]


def _change(plan: Plan, folder: RunFolder, space: Space, winner: Point) -> Advice:
    start = plan.matrix.cells[0].environment
    environment = spaces.environment_with(start, spaces.sets_of(space.settings, winner))
    if environment != start:
        folder.write_text(_ADVISED_FILE, dump_environment(environment))
    return Advice(
        outcome="change",
        changes=spaces.changes_of(space.settings, winner),
        commands=spaces.commands(space.settings, winner, plan.matrix.scenarios[0]),
        file=_ADVISED_FILE if environment != start else None,
    )


def _no_change(combinations: _Combinations, search: Search, unfinished: bool, complete: bool) -> Advice:
    margin, winner = f"{search.margin * 100:g}%", search.winner()
    cut = "The budget was spent before" if complete else "The run ended before"
    if winner and search.next_round():
        return Advice(outcome="inconclusive", reason=f"{cut} {combinations.name(winner)} could be confirmed.")
    if winner and (verdict := search.verdict(winner)):
        open_ended = verdict.word == "inconclusive" and not search.is_hopeless(winner)
        return Advice(
            outcome="inconclusive" if open_ended or unfinished else "no_change",
            reason=f"{combinations.name(winner)} looked best in the search,"
            f" but fresh trials did not confirm a gain of over {margin}."
            + f" {cut} the search was done."
            * unfinished,
        )
    if unfinished or not complete:
        return Advice(outcome="inconclusive", reason=f"{cut} the search was done.")
    if math.prod(len(setting.values) for setting in search.settings) == 1:
        return Advice(outcome="no_change", reason="There is nothing to vary. Name a setting with `--vary`.")
    if not (others := len(search.ratios()) - 1):
        return Advice(outcome="inconclusive", reason="No other combination ran and did the same work.")
    reason = f"No gain of over {margin} showed in {count(others, 'other combination')}."
    return Advice(outcome="no_change", reason=reason)


def _tried(combinations: _Combinations, search: Search, trials: Sequence[Trial]) -> list[Tried]:
    failed = search.failed
    ratios = {point: ratio for point, ratio in search.ratios().items() if point not in failed}
    counts = Counter(launch.point for launch in search.launches if launch.round is None)
    problems = {
        trial.cell: f"{problem} Log: trials/{trial.number:04}.log"
        for trial in trials
        if (problem := combinations.problem(trial, trials))
    }
    return [
        Tried(
            cell=(cell := combinations.name(point)),
            values=tuple(s.values[n].label for s, n in zip(search.settings, point, strict=True)),
            launches=counts[point],
            ratio=ratios.get(point),
            problem=problems[cell] if point in failed else "",
        )
        for point in (*ratios, *sorted(failed))
    ]
