"""`nightly`, stage by stage: hand out one job per cell, record what comes back, then move the state on.

Each cell gets an equal share of the budget, and its first comparison at most half of that. What cells leave
goes to open alarms and causes, and then to open verdicts. Once a cell has had a real night, a replay with
`--as-of` changes nothing that is known, and only `--accept --as-of DATE` takes its lock.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from envlag.jobs.nightly import state, view
from envlag.jobs.nightly.answer import AcceptAnswer, NightAnswer
from envlag.jobs.nightly.cell import INTERRUPTED, measure_cell
from envlag.jobs.nightly.settings import Settings
from envlag.measure.cluster.dispatch import Cluster, Job, common_runtime, connected
from envlag.measure.cluster.messages import Need
from envlag.measure.cluster.parcels import Site
from envlag.measure.cluster.placement import Unplaced
from envlag.measure.options import DEFAULT_BUDGET
from envlag.model.errors import BadInput
from envlag.model.matrix import Cell, Matrix
from envlag.model.night import Night
from envlag.model.nightly import CellJob, CellOutcome, Latest, NightPlan, Snapshot, unrun
from envlag.model.progress import Progress
from envlag.model.shell import nearby
from envlag.render.redaction import redacted
from envlag.render.sentences import count
from envlag.runtimes.choice import Runtimes
from envlag.store import atomic
from envlag.store.baselines import Baselines
from envlag.store.night_folders import NightFolder
from envlag.store.nights import State

Worker = Callable[[Sequence[CellJob], Progress], Iterable[CellOutcome]]
"""Does the jobs, and yields each outcome as it comes. A cell's later outcome replaces its earlier one."""

_WORTH_ANOTHER_GO = 0.2  # of what a cell has spent
_KEPT_WHOLE = ("matrix", "cell", "key", "scenario", "host", "runs", "unit", "folder")
_PROSE = ("reason", "problem", "notes", "fix")  # a secret is sought only here, as it may be a word of ours
_AFRESH = "Its name does not give its values, and no accepted lock is for these, so it begins afresh."


def nightly(settings: Settings, progress: Progress) -> NightAnswer | AcceptAnswer:
    subject = settings.subject
    if settings.accept and isinstance(subject, Matrix):
        return AcceptAnswer.of(state.accept(subject, settings.state, settings.as_of), settings.state)
    if settings.cluster:
        with connected(settings.cluster, progress) as cluster:
            answer = measure_night(settings, progress, partial(_on_cluster, cluster))
    else:
        answer = measure_night(settings, progress, here)
    if settings.junit:
        own = Path(answer.run_dir, view.JUNIT)
        try:
            atomic.write_text(settings.junit, own.read_text(encoding="utf-8"))
        except OSError as error:
            progress.say(f"Cannot write {settings.junit}: {error.strerror}. It is in {nearby(own)} too.")
    return answer.failing_on(settings.failing)


def measure_night(settings: Settings, progress: Progress, work: Worker) -> NightAnswer:
    if isinstance(subject := settings.subject, NightFolder):
        plan = subject.plan()
        plan = plan.but(budget=settings.options.budget or plan.budget)
    else:
        plan = _plan(subject, settings)
    baselines = Baselines(State.of(plan.state, plan.matrix.name))
    if work is here:
        # Chosen once, so that an engine which stops in the night is not taken for a host without one.
        runtimes = Runtimes(plan.runtime, [cell.environment for cell in plan.matrix.cells])
        plan = plan.but(runtime=runtimes.name)
        for notice in runtimes.notices:
            progress.say(notice)
    with baselines.changing():  # a state that cannot be written should not cost a night
        for cell in plan.matrix.cells:
            baselines.adopt(cell)
        folder = subject if isinstance(subject, NightFolder) else NightFolder.create(plan)
    with folder.held():
        tonight = _Tonight(plan, folder, baselines, progress)
        with suppress(KeyboardInterrupt):
            tonight.measure(work)
        answer = reported(tonight.record(), folder, plan)
        # Last, so that a night which is killed marks nothing as known that nobody was told.
        tonight.move_state()
        if settings.keep and answer.complete:
            state.keep_only(plan, baselines, settings.keep, progress)
    return answer


def reported(night: Night, folder: NightFolder, plan: NightPlan) -> NightAnswer:
    """Writes its reports, anew if it has some."""
    view.write(night, folder, view.private(plan.matrix))
    return NightAnswer.of(night, folder.path, plan)


def _plan(matrix: Matrix, settings: Settings) -> NightPlan:
    options = settings.options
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
        self.keys = {cell.name: baselines.key(cell) for cell in plan.matrix.cells}
        unknown = {name for name, key in self.keys.items() if key != name and not baselines.has_accepted(key)}
        self.afresh = unknown if baselines.accepts_any() else set()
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
                self.jobs.append(self._with_state(job))
                unbegun = unrun(job, "skipped", INTERRUPTED)
                self.outcomes[cell.name] = unbegun.but(interrupted=True)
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
            cells=tuple(
                each.record.but(
                    key=self.keys[name], notes=(*[_AFRESH] * (name in self.afresh), *each.record.notes)
                )
                for name, each in self.outcomes.items()
            ),
        )
        self.folder.write_night(night)
        self.baselines.state.write_night(self._shareable(night))
        return night

    def _shareable(self, night: Night) -> Night:
        """The state is often kept in a repository. Names stay whole, since they tie one night to the next."""
        private = view.private(self.plan.matrix)

        def walk(key: str, value: object) -> object:
            if key in _KEPT_WHOLE:
                return value
            if isinstance(value, dict):
                return {inner: walk(inner, each) for inner, each in value.items()}
            if isinstance(value, tuple):
                return tuple(walk(key, each) for each in value)
            return redacted(value, private if key in _PROSE else None) if isinstance(value, str) else value

        cells = [cell.but(changes=()) if cell.differences else cell for cell in night.cells]
        return Night.model_validate(walk("", night.but(cells=cells).model_dump()))

    def move_state(self) -> None:
        with self.baselines.changing():
            for cell, outcome in self.outcomes.items():
                if not outcome.interrupted and cell not in self.unread:
                    self._move(cell, outcome)

    def _move(self, cell: str, outcome: CellOutcome) -> None:
        if outcome.tonight and not self.baselines.has_accepted(self.keys[cell]):
            self.baselines.accept(self.keys[cell], outcome.tonight)
        latest = state.remembered(self._latest(cell), self.plan, outcome, self.folder.path.name)
        self.baselines.write_latest(self.keys[cell], latest)

    def _job(self, cell: Cell) -> CellJob:
        plan, environment = self.plan, cell.environment
        if plan.as_of and not (environment.as_of or environment.existing):
            cell = cell.but(environment=environment.but(as_of=plan.as_of))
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

    def _with_state(self, job: CellJob) -> CellJob:
        accepted, latest = self.baselines.accepted(self.keys[job.cell.name]), self._latest(job.cell.name)
        seen = (each for each in (latest.known if latest else ()) if each.since <= job.day)
        known = (each for each in seen if accepted and each.accepted == accepted.identity)
        return job.but(accepted=accepted, known=tuple(known))

    def _latest(self, cell: str) -> Latest | None:
        try:
            return self.baselines.latest(self.keys[cell])
        except BadInput as error:
            self.progress.say(f"{error.what} So a known regression of {cell} will count as new.")
            return None


def here(jobs: Sequence[CellJob], progress: Progress) -> Iterator[CellOutcome]:
    """Every cell gets its own share first. What they leave goes to open causes, then to open verdicts."""
    outcomes: list[CellOutcome] = []
    for number, job in enumerate(jobs, 1):
        progress.say(f"Cell {number} of {len(jobs)}: {job.cell.name}")
        outcomes.append(measure_cell(job, progress))
        yield outcomes[-1]
    for want in ("cause", "verdict"):
        waiting = [number for number, outcome in enumerate(outcomes) if outcome.wants == want]
        for done, number in enumerate(waiting):
            job, before = jobs[number], outcomes[number]
            left = sum(each.budget for each in jobs) - sum(outcome.spent for outcome in outcomes)
            if (more := left / (len(waiting) - done)) > _WORTH_ANOTHER_GO * before.spent:
                progress.say(f"Back to {job.cell.name}, with what is left of the budget.")
                after = measure_cell(job.but(budget=before.spent + more), progress)
                if after.interrupted:
                    raise KeyboardInterrupt
                if after.record.problem or after.host_fault:
                    continue  # what the first go settled stands
                outcomes[number] = after.but(
                    record=after.record.but(seconds=before.record.seconds + after.record.seconds)
                )
                yield outcomes[number]


def _on_cluster(cluster: Cluster, jobs: Sequence[CellJob], progress: Progress) -> Iterator[CellOutcome]:
    """Each cell's whole night is one job, on one host."""
    runtime = common_runtime(jobs[0].runtime, [job.cell.environment for job in jobs], progress)
    cells = {job.cell.name: job.but(runtime=runtime) for job in jobs}
    for job, end in cluster.run([*map(_travelling, cells.values())]):
        if isinstance(end, Unplaced):
            yield unrun(cells[job.name], "skipped" if end.kind == "skipped" else "broken", end.reason)
        else:
            record = end.record.record
            yield end.record.but(record=record.but(notes=(*record.notes, f"Measured on {end.host}.")))


def _travelling(job: CellJob) -> Job[CellOutcome]:
    earlier = [*filter(None, [job.accepted]), *(known.slow for known in job.known)]
    return Job(
        job.cell.name,
        partial(measure_there, job),
        Need((job.cell.environment,), (job.accepted.lock if job.accepted else None,), job.runtime),
        job.scenarios,
        job.folder,
        tuple(snapshot.environment for snapshot in earlier),
    )


def measure_there(job: CellJob, site: Site, progress: Progress) -> CellOutcome:
    def moved(snapshot: Snapshot) -> Snapshot:
        return snapshot.but(environment=site.environment(snapshot.environment))

    there = job.but(
        cell=job.cell.but(environment=site.environment(job.cell.environment)),
        scenarios=tuple(map(site.scenario, job.scenarios)),
        accepted=job.accepted and moved(job.accepted),
        known=[known.but(slow=moved(known.slow)) for known in job.known],
        folder=site.folder,
    )
    return measure_cell(there, progress, on_cluster=True)
