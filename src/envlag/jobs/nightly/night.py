"""A whole night: hand out one job per cell, record what comes back, then move the state on."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from envlag.jobs.nightly import retention
from envlag.jobs.nightly.cell import INTERRUPTED
from envlag.jobs.nightly.remembering import remembered
from envlag.jobs.nightly.working import Worker, here
from envlag.measure.options import DEFAULT_BUDGET, Options
from envlag.model.errors import BadInput
from envlag.model.host import RuntimeName
from envlag.model.matrix import Cell, Matrix
from envlag.model.night import Night
from envlag.model.nightly import CellJob, CellOutcome, Latest, NightPlan, unrun
from envlag.model.progress import Progress
from envlag.render import morning_files
from envlag.render.sentences import count
from envlag.render.sharing import shareable_night
from envlag.runtimes.choice import Runtimes
from envlag.store.baselines import Baselines
from envlag.store.night_folders import NightFolder
from envlag.store.nights import State


@dataclass(frozen=True)
class Settings:
    options: Options
    state: Path
    as_of: date | None = None
    shard: tuple[int, int] | None = None
    keep: int | None = None


@dataclass(frozen=True)
class Morning:
    night: Night
    folder: Path
    report: Path
    runtime: RuntimeName | None


def nightly(
    subject: Matrix | NightFolder, settings: Settings, progress: Progress, work: Worker = here
) -> Morning:
    """`subject` is what to measure, or the night to resume."""
    if isinstance(subject, NightFolder):
        plan = subject.plan()
        plan = plan.model_copy(update={"budget": settings.options.budget or plan.budget})
    else:
        plan = _plan(subject, settings)
    baselines = Baselines(State.of(plan.state, plan.matrix.name))
    if work is here:
        # Chosen once, so that an engine which stops in the night is not taken for a host without one.
        runtimes = Runtimes(plan.runtime, [cell.environment for cell in plan.matrix.cells])
        plan = plan.model_copy(update={"runtime": runtimes.name})
        for notice in runtimes.notices:
            progress.say(notice)
    with baselines.changing():  # a state that cannot be written should not cost a night
        folder = subject if isinstance(subject, NightFolder) else NightFolder.create(plan)
    with folder.held():
        tonight = _Tonight(plan, folder, baselines, progress)
        with suppress(KeyboardInterrupt):
            tonight.measure(work)
        night = tonight.record()
        report = morning_files.write(night, folder)
        # Last, so that a night which is killed marks nothing as known that nobody was told.
        tonight.move_state()
        if settings.keep and night.complete:
            retention.apply(plan, baselines, settings.keep, progress)
    return Morning(night, folder.path, report, plan.runtime)


def render_again(folder: NightFolder) -> Morning:
    night = folder.night()
    return Morning(night, folder.path, morning_files.write(night, folder), folder.plan().runtime)


def sharded(matrix: Matrix, shard: tuple[int, int] | None) -> Matrix:
    index, shards = shard or (1, 1)
    return matrix.model_copy(update={"cells": matrix.cells[index - 1 :: shards]})


def _plan(matrix: Matrix, settings: Settings) -> NightPlan:
    matrix, options = sharded(matrix, settings.shard), settings.options
    return NightPlan(
        started=datetime.now().astimezone(),
        matrix=matrix,
        state=settings.state,
        as_of=settings.as_of,
        shard=settings.shard,
        runtime=options.runtime,
        metric=options.metric,
        margin=options.margin,
        budget=options.budget or matrix.budget or DEFAULT_BUDGET * len(matrix.cells),
    )


class _Tonight:
    def __init__(
        self, plan: NightPlan, folder: NightFolder, baselines: Baselines, progress: Progress
    ) -> None:
        self.plan, self.folder, self.baselines, self.progress = plan, folder, baselines, progress
        self.clock_start = time.monotonic()
        if (folder.path / "night.json").exists():
            self.clock_start -= folder.night().seconds
        self.outcomes: dict[str, CellOutcome] = {}
        self.jobs: list[CellJob] = []
        for cell in plan.matrix.cells:
            if (stored := folder.outcome(cell.name)) and not (stored.interrupted or stored.host_fault):
                self.outcomes[cell.name] = stored
                continue
            job = self._job(cell)
            try:
                self.jobs.append(self._remembering(job))
                unbegun = unrun(job, "skipped", INTERRUPTED)
                self.outcomes[cell.name] = unbegun.model_copy(update={"interrupted": True})
            except BadInput as error:
                fix = (
                    "Restore it, put the last night's lock there with `--accept`, or delete it to start anew."
                )
                self.outcomes[cell.name] = unrun(job, "broken", f"{error.what}\n{fix}")
        self.unread = {
            name for name, each in self.outcomes.items() if not (each.interrupted or folder.outcome(name))
        }

    def measure(self, work: Worker) -> None:
        self.record()
        if done := len(self.outcomes) - len(self.jobs) - len(self.unread):
            self.progress.say(f"{count(done, 'cell')} of this night finished earlier.")
        for outcome in work(self.jobs, self.progress) if self.jobs else ():
            self.outcomes[outcome.record.cell] = outcome
            self.folder.write_outcome(outcome)
            with self.baselines.changing():
                for image in outcome.images:
                    self.baselines.note_image(image)
            self.record()
            if outcome.interrupted:
                return

    def record(self) -> Night:
        plan = self.plan
        night = Night(
            matrix=plan.matrix.name,
            started=plan.started,
            as_of=plan.as_of,
            shard=plan.shard,
            metric=plan.metric,
            complete=not any(outcome.interrupted for outcome in self.outcomes.values()),
            seconds=round(time.monotonic() - self.clock_start, 1),
            folder=self.folder.path.name,
            cells=tuple(outcome.record for outcome in self.outcomes.values()),
        )
        self.folder.write_night(night)
        # The state is often kept in a repository.
        self.baselines.state.write_night(shareable_night(night, keep_names=True))
        return night

    def move_state(self) -> None:
        with self.baselines.changing():
            for cell, outcome in self.outcomes.items():
                if not outcome.interrupted and cell not in self.unread:
                    self._move(cell, outcome)

    def _move(self, cell: str, outcome: CellOutcome) -> None:
        if outcome.tonight and not self.baselines.has_accepted(cell):
            self.baselines.accept(cell, outcome.tonight)
        latest = remembered(self._latest(cell), self.plan, outcome, self.folder.path.name)
        self.baselines.write_latest(cell, latest)

    def _job(self, cell: Cell) -> CellJob:
        plan, environment = self.plan, cell.environment
        if plan.as_of and not (environment.as_of or environment.existing):
            cell = cell.model_copy(
                update={"environment": environment.model_copy(update={"as_of": plan.as_of})}
            )
        return CellJob(
            cell=cell,
            scenarios=tuple(s for s in plan.matrix.scenarios if plan.matrix.pairs_up(s.name, cell.name)),
            day=plan.day,
            runtime=plan.runtime,
            metric=plan.metric,
            margin=plan.margin,
            budget=plan.budget / len(plan.matrix.cells),
            folder=self.folder.cell(cell.name),
        )

    def _remembering(self, job: CellJob) -> CellJob:
        accepted, latest = self.baselines.accepted(job.cell.name), self._latest(job.cell.name)
        seen = (each for each in (latest.known if latest else ()) if each.since <= job.day)
        known = (each for each in seen if accepted and each.accepted == accepted.identity)
        return job.model_copy(update={"accepted": accepted, "known": tuple(known)})

    def _latest(self, cell: str) -> Latest | None:
        try:
            return self.baselines.latest(cell)
        except BadInput as error:
            self.progress.say(f"{error.what} So a known regression of {cell} will count as new.")
            return None
