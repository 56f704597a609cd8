"""What becomes of each scenario once a cell is built: compare, repeat, hunt, and remember.

A known regression hides nothing. If the lock has changed again, tonight's also runs against the lock of the
first alarm, and a further slowdown is reported as new. It is hunted again if its cause has left the lock or
moved to another release, its scenario has changed, or part of its gap has gone. While no cause is confirmed,
each night searches again.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Literal

from envlag.differences.kinds import describe
from envlag.jobs.compare.stages import run
from envlag.jobs.reports import Finished
from envlag.jobs.why.stages import why
from envlag.measure import work
from envlag.measure.code import code_digest
from envlag.measure.options import Options
from envlag.measure.session import deadline_of, spent
from envlag.measure.standing import Standing
from envlag.model.difference import Difference
from envlag.model.errors import EnvlagError, HostFault
from envlag.model.explanation import Explanation
from envlag.model.frozen import digest
from envlag.model.host import Host, RuntimeName
from envlag.model.lock import Lock
from envlag.model.matrix import Cell, Matrix
from envlag.model.night import ScenarioNight, Status
from envlag.model.nightly import CellJob, Known, Snapshot
from envlag.model.progress import Progress
from envlag.model.run import Run
from envlag.model.scenario import Scenario
from envlag.model.trial import Trial
from envlag.model.verdict import Verdict
from envlag.render.sentences import NEARLY_ALL, format_ratio, format_share, listed
from envlag.stats import alarm
from envlag.store import baselines
from envlag.store.nights import file_name
from envlag.store.runs import RunFolder, without_credentials

ACCEPTED, KNOWN, TONIGHT = "accepted", "known", "tonight"
_FIRST_SHARE = 0.5  # the rest is kept for repeating a `slower`, and for its cause
_NEXT_TO_NOTHING = 1e-3  # a budget of 0 would mean the default
_ACCEPT = "To go on from tonight's lock, run `envlag nightly --accept` with this night's `--matrix`."


@dataclass(frozen=True)
class CellRuns:
    """Each is an ordinary `run`, `compare` or `why` between exact locks, in the cell's folder."""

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
        job, locks = self.job, {cell: side.lock for cell, side in sides.items()}
        matrix = Matrix(
            name=job.cell.name,
            cells=tuple(Cell(name=cell, environment=side.environment) for cell, side in sides.items()),
            # A trial must not time out only because its run came last and got little of the budget.
            scenarios=tuple(each.but(deadline=deadline_of(each, job.budget)) for each in scenarios),
        )
        folder, subject = self._place(name, matrix, locks)
        options = Options(
            runtime=self.runtime,
            budget=max(spent(folder.trials()) + share * max(self.left, 0), _NEXT_TO_NOTHING),
            metric=job.metric,
            margin=job.margin,
            min_gap=min_gap,
            locks=locks,
            folder=folder.path,
            script_flags=False,
        )
        finished = (
            why(subject, options, self.progress)
            if task == "why"
            else run(task, subject, options, self.progress)
        )
        if not finished.run.result.complete:
            raise KeyboardInterrupt  # a run ends quietly at Ctrl-C, and the night must end with it
        return finished

    def _place(
        self, name: str, matrix: Matrix, locks: Mapping[str, Lock]
    ) -> tuple[RunFolder, Matrix | RunFolder]:
        """A new folder and the matrix, or the run in which this very comparison was begun."""
        for number in itertools.count(1):
            folder = RunFolder(self.job.folder / (name if number == 1 else f"{name}.{number}"))
            if not (folder.path / "run.json").exists():
                return folder, matrix
            plan = folder.plan()
            sources = {scenario.name: code_digest(scenario) for scenario in matrix.scenarios}
            begun = folder.host().id, plan.runtime, plan.sources, _subject(plan.matrix), folder.locks(plan)
            if begun == (self.host.id, self.runtime, sources, _subject(matrix), locks):
                return folder, RunFolder(folder.path, plan.but(matrix=matrix))
        raise AssertionError


def _subject(matrix: Matrix) -> object:
    scenarios = [scenario.model_dump(exclude={"deadline", "working_folder"}) for scenario in matrix.scenarios]
    return scenarios, without_credentials(matrix).cells


class Scenarios:
    """`records` is right at every moment, so an interruption loses nothing that was settled."""

    def __init__(
        self,
        runs: CellRuns,
        tonight: Snapshot,
        changes: Sequence[Difference],
        build: Callable[[Snapshot], None],
    ) -> None:
        self.runs, self.job, self.tonight, self.changes = runs, runs.job, tonight, changes
        self._build = build
        self.records: dict[str, ScenarioNight] = {}
        self.known = {(known.scenario, known.metric): known for known in self.job.known}
        self.wants: set[str] = set()
        self._fails_tonight = False
        self._mishaps: dict[str, str] = {}
        """Scenario -> why a comparison on fresh trials failed."""

    @property
    def works(self) -> bool:
        """Tonight's lock is fit to be accepted: it ran something, and broke nothing that worked."""
        return not self._fails_tonight and any(each.cost is not None for each in self.records.values())

    def measure(self, accepted: Snapshot | None) -> None:
        runnable = []
        for scenario in self.job.scenarios:
            if not (lacking := _lacks(scenario, self.tonight)):
                runnable.append(scenario)
            elif accepted and not _lacks(scenario, accepted):
                self._fails_tonight = True
                self._set(scenario, "broken", reason=f"It needs {lacking}, which tonight's lock has lost.")
            else:
                self._set(scenario, "skipped", reason=f"It needs {lacking}, which the cell does not hold.")
        if not accepted or not self.changes:
            self._time(runnable, "unchanged" if accepted else "first")
            return
        try:
            self._build(accepted)
        except HostFault:
            raise  # no fault of the accepted lock
        except EnvlagError as error:
            if accepted.environment.existing:
                reason = f"{accepted.environment.existing} cannot be had as it was accepted."
                self._time(runnable, "skipped", f"{reason} It was only timed.\n{_ACCEPT}")
            else:
                reason = f"The accepted lock of {accepted.day} no longer builds."
                self._time(runnable, "broken", f"{reason} {error.what}\n{_ACCEPT}")
            return
        newcomers = [scenario for scenario in runnable if _lacks(scenario, accepted)]
        if compared := [scenario for scenario in runnable if scenario not in newcomers]:
            self._compare(compared, accepted)
        reason = "The accepted lock lacks a package that it needs, so it was only timed."
        self._time(newcomers, "skipped", f"{reason}\n{_ACCEPT}")

    def _time(self, scenarios: Sequence[Scenario], status: Status, reason: str = "") -> None:
        if not scenarios:
            return
        finished = self.runs.make("run", "time", {TONIGHT: self.tonight}, scenarios)
        for scenario in scenarios:
            self._note_run(scenario, finished)
            if self._ran(scenario, finished.run):
                self._set(scenario, status, reason=reason)
            if status in ("first", "unchanged"):
                self._update(scenario, accepted_cost=self.records[scenario.name].cost)
                self.known.pop((scenario.name, self.job.metric), None)

    def _compare(self, scenarios: Sequence[Scenario], accepted: Snapshot) -> None:
        sides = {ACCEPTED: accepted, TONIGHT: self.tonight}
        finished = self.runs.make("compare", "compare", sides, scenarios, _FIRST_SHARE)
        firsts: list[tuple[Scenario, Verdict]] = []
        for scenario in scenarios:
            self._note_run(scenario, finished)
            if self._ran(scenario, finished.run):
                comparisons = (c for c in finished.run.result.comparisons if c.scenario == scenario.name)
                if comparison := next(comparisons, None):
                    self._set(scenario, "inconclusive", notes=comparison.notes)
                    firsts.append((scenario, comparison.verdict))
        # Every alarm is settled before any of the budget goes to a cause.
        firsts.sort(key=lambda pair: pair[1].word == "slower")
        rulings = [
            (scenario, self._rule(scenario, first, accepted, 1 / (len(firsts) - number)))
            for number, (scenario, first) in enumerate(firsts)
        ]
        hunts = [(scenario, ruling) for scenario, ruling in rulings if ruling.hunt_from]
        for number, (scenario, ruling) in enumerate(hunts):
            self._hunt(scenario, ruling, accepted, 1 / (len(hunts) - number))

    def _rule(self, scenario: Scenario, first: Verdict, accepted: Snapshot, share: float) -> alarm.Ruling:
        known, key = self._earlier(scenario), (scenario.name, self.job.metric)
        changed = {difference.key: difference.after for difference in self.changes}
        memory = alarm.memory(known, code_of(scenario), self.tonight.identity, changed)
        ruling = alarm.rule(first, partial(self._again, scenario, accepted, share), memory)
        self._set(scenario, ruling.status, verdict=ruling.verdict, further=ruling.further)
        if not all(verdict.final for verdict in (ruling.verdict, ruling.further) if verdict):
            self.wants.add("cause" if first.word == "slower" else "verdict")
        if ruling.status in ("same", "faster"):
            self.known.pop(key, None)
        elif ruling.status == "not_repeated":
            seen = f"It looked {format_ratio(first.ratio)} worse at first"
            if mishap := not ruling.verdict.final and self._mishaps.get(scenario.name):
                self._set(scenario, "broken", reason=f"{seen}, and that could not be checked. {mishap}")
            else:
                then = "fresh trials did not bear that out" if ruling.verdict.final else "the budget ran out"
                self._update(scenario, reason=f"{seen}, and {then}.")
        elif ruling.status == "known" and known:
            self._update(scenario, causes=known.causes, fix=known.fix, since=known.since)
            if not known.causes:
                return replace(ruling, hunt_from="accepted")
        elif ruling.hunt_from == "known" and known:
            self._update(scenario, since=known.since)
        return ruling

    def _again(
        self, scenario: Scenario, accepted: Snapshot, share: float, stage: alarm.Stage
    ) -> Verdict | None:
        try:
            sides = self._sides(scenario, accepted, from_known=stage != "repeat")
            share *= _FIRST_SHARE if stage == "further" else 1
            name = f"{stage}-{file_name(scenario.name)}"
            finished = self.runs.make("compare", name, sides, [scenario], share)
        except HostFault as error:
            self._set(scenario, "broken", reason=f"It looked worse, and that could not be checked. {error}")
            raise
        except EnvlagError as error:
            self._add_mishap(scenario, f"A comparison on fresh trials could not be made. {error.what}")
            return None
        self._add_run(scenario, finished)
        result = finished.run.result
        for problem in result.failed:
            self._add_mishap(scenario, f"On fresh trials {problem.name} failed. {problem.reason}")
        for problem in result.unequal:
            self._add_mishap(scenario, f"On fresh trials {problem.reason}")
        verdict = result.comparisons[0].verdict if result.comparisons else None
        if verdict and (verdict.final or not result.failed):
            return verdict
        self._fails_tonight |= [problem.cell for problem in result.failed] == [TONIGHT]
        return None

    def _hunt(self, scenario: Scenario, ruling: alarm.Ruling, accepted: Snapshot, share: float) -> None:
        known, on_top = self._earlier(scenario), ruling.hunt_from == "known"
        gap = ruling.further if on_top and ruling.further else ruling.verdict
        found = self._explain(scenario, accepted, on_top, gap.ratio, share)
        status = alarm.after_hunt(ruling, found.causes, known)
        causes, fix = found.causes, found.commands
        since = known.since if known and (on_top or status == "known") else None
        if ruling.status == "known" and known and not causes:
            # Nothing new was learnt, so what is remembered stands.
            doubt = "Its release or its gap has changed since, so that cause may no longer hold. " * bool(
                known.causes
            )
            self._update(scenario, reason=doubt + found.reason)
            return
        self._set(
            scenario, status, causes=causes, fix=fix, since=since, reason="" if causes else found.reason
        )
        if on_top and known:
            # Half a list of causes would pass for the whole, and never be hunted again.
            whole = bool(causes and known.causes)
            together = alarm.stacked(known.causes, causes, ruling.verdict.ratio, gap.ratio)
            causes, fix = (together, (*fix, *known.fix)) if whole else ((), ())
        self.known[scenario.name, self.job.metric] = Known(
            scenario=scenario.name,
            metric=self.job.metric,
            code=code_of(scenario),
            accepted=accepted.identity,
            slow=self.tonight,
            since=since or self.job.day,
            causes=causes,
            fix=fix,
        )

    def _explain(
        self, scenario: Scenario, accepted: Snapshot, on_top: bool, ratio: float, share: float
    ) -> Explanation:
        spent = "The budget ran out before a cause was confirmed."
        name = f"why-{file_name(scenario.name)}"
        if self.runs.left <= 0 and not (self.job.folder / name).exists():
            self.wants.add("cause")
            return Explanation(outcome="inconclusive", reason=spent)
        # `why` would dismiss a gap under its usual 1.25x, and a night's margin is finer than that.
        min_gap = min(Options.min_gap, 1 + (ratio - 1) / 2)
        try:
            sides = self._sides(scenario, accepted, on_top)
            finished = self.runs.make("why", name, sides, [scenario], share, min_gap)
        except HostFault as error:
            self._update(scenario, reason=f"The search for its cause was cut short. {error}")
            raise
        except EnvlagError as error:
            return Explanation(outcome="inconclusive", reason=f"The search failed. {error.what}")
        self._add_run(scenario, finished)
        found = finished.run.result.explanation
        assert found
        if cut_short := finished.run.result.out_of_budget:
            self.wants.add("cause")
        reason = spent if cut_short else f"No cause was confirmed. {found.reason}".strip()
        if suspects := [describe(difference) for difference in found.suspects]:
            reason += f" Suspects, not proven: {listed(suspects)}."
        if found.causes and found.explained < NEARLY_ALL:
            self._add_note(scenario, f"That explains only {format_share(found.explained)} of the gap.")
        return found.but(reason=reason)

    def _sides(self, scenario: Scenario, accepted: Snapshot, from_known: bool) -> dict[str, Snapshot]:
        if from_known and (known := self._earlier(scenario)):
            self._build(slow := baselines.revived(known.slow, self.tonight.environment))
            return {KNOWN: slow, TONIGHT: self.tonight}
        return {ACCEPTED: accepted, TONIGHT: self.tonight}

    def _earlier(self, scenario: Scenario) -> Known | None:
        return next(
            (k for k in self.job.known if (k.scenario, k.metric) == (scenario.name, self.job.metric)), None
        )

    def _ran(self, scenario: Scenario, run: Run) -> bool:
        """If not, its record says why."""
        failed = {p.cell: p.reason for p in run.result.failed if p.scenario in (None, scenario.name)}
        if TONIGHT in failed:
            worked = ACCEPTED not in failed and len(run.plan.matrix.cells) > 1
            self._fails_tonight |= worked
            where = "with tonight's lock, and not with the accepted one" if worked else "with any lock"
            lead = f"It fails {where}. " if len(run.plan.matrix.cells) > 1 else ""
            self._set(scenario, "broken", reason=lead + failed[TONIGHT])
        elif ACCEPTED in failed:
            reason = f"It fails with the accepted lock, and not with tonight's. {failed[ACCEPTED]}"
            self._set(scenario, "broken", reason=f"{reason}\n{_ACCEPT}")
        elif unequal := [problem for problem in run.result.unequal if problem.scenario == scenario.name]:
            self._refuse(scenario, run, unequal[0].reason)
        elif self.records[scenario.name].cost is None:
            self.wants.add("verdict")
            self._set(scenario, "skipped", reason="The budget was spent before it began.")
        else:
            return True
        return False

    def _refuse(self, scenario: Scenario, run: Run, reason: str) -> None:
        """The cost of the lock that did less work says nothing."""
        paired = Standing(run.plan, scenario.name, (ACCEPTED, TONIGHT), run.trials).paired(TONIGHT)
        sign, first = work.unequal(paired), {trial.cell: trial.outcome for trial in paired[0]}
        # Where only one side reports its work, that says more than what they printed.
        lesser, whole = sorted(
            first,
            key=lambda cell: (bool(first[cell].work), not sign or cell != sign.lesser, first[cell].wall),
        )
        self._update(scenario, unit="bytes" if self.job.metric == "memory" else first[whole].unit)
        if lesser == TONIGHT:
            self._fails_tonight = True
            self._set(
                scenario, "broken", cost=None, reason=f"It does less work with tonight's lock: {reason}"
            )
        else:
            reason = f"It does less work with the accepted lock: {reason}\n{_ACCEPT}"
            self._set(scenario, "broken", accepted_cost=None, reason=reason)

    def _note_run(self, scenario: Scenario, finished: Finished) -> None:
        metric = self.job.metric
        samples = [t for t in finished.run.trials if (t.scenario, t.purpose) == (scenario.name, "sample")]
        samples = [trial for trial in samples if trial.outcome.value(metric)]

        def typical(cell: str) -> float | None:
            costs = [trial.outcome.value(metric) or 0 for trial in samples if trial.cell == cell]
            return float(f"{median(costs):.6g}") if costs else None

        unit = "bytes" if metric == "memory" else next((trial.outcome.unit for trial in samples), "s")
        self._set(scenario, "inconclusive", cost=typical(TONIGHT), accepted_cost=typical(ACCEPTED), unit=unit)
        self._add_run(scenario, finished)

    def _add_run(self, scenario: Scenario, finished: Finished) -> None:
        name = f"{baselines.cell_folder(self.job.cell.name)}/{finished.folder.name}"
        self._update(scenario, runs=(*self.records[scenario.name].runs, name))

    def _add_mishap(self, scenario: Scenario, text: str) -> None:
        self._mishaps[scenario.name] = text
        self._add_note(scenario, text)

    def _add_note(self, scenario: Scenario, note: str) -> None:
        self._update(scenario, notes=(*self.records[scenario.name].notes, note.partition("\n")[0]))

    def _set(self, scenario: Scenario, status: Status, **fields: object) -> None:
        self.records.setdefault(
            scenario.name, ScenarioNight(scenario=scenario.name, status=status, code=code_of(scenario))
        )
        self._update(scenario, status=status, **fields)

    def _update(self, scenario: Scenario, **fields: object) -> None:
        self.records[scenario.name] = self.records[scenario.name].but(**fields)


def code_of(scenario: Scenario) -> str:
    """A digest of its code and settings. Stored nights hold it, so a new setting must leave it as it was."""
    incidental = {"name", "description", "folder", "working_folder", "deadline", "same_work", "mark"}
    settings = scenario.model_dump(exclude=incidental, exclude_defaults=True)
    return digest(code_digest(scenario), settings)


def _lacks(scenario: Scenario, snapshot: Snapshot) -> str:
    return ", ".join(name for name in scenario.needs if name not in snapshot.lock.distributions)
