"""One cell's night on this host: resolve, build, measure. It knows nothing of the state."""

import time
from datetime import datetime

from envlag.differences.kinds import describe, differences
from envlag.differences.slots import Locked
from envlag.jobs.nightly.scenarios import CellRuns, Scenarios
from envlag.measure.preparation import Preparation
from envlag.measure.session import spent
from envlag.measure.turn import host_turn
from envlag.model.difference import Difference
from envlag.model.errors import BadInput, BuildFailed, CannotRunHere, EnvlagError, HostFault
from envlag.model.lock import Lock
from envlag.model.matrix import Cell, Matrix
from envlag.model.nightly import CellJob, CellOutcome, Image, Snapshot, unrun
from envlag.model.progress import Progress
from envlag.runtimes.choice import Runtimes
from envlag.store import baselines

INTERRUPTED = "The night has not finished it."


def measure_cell(job: CellJob, progress: Progress, *, on_cluster: bool = False) -> CellOutcome:
    """What goes wrong in the cell comes back in its record, so that the other cells go on."""
    start, work = time.monotonic(), _Work(job, progress)
    try:
        work.do()
        outcome = work.outcome(unrun(job, "skipped", ""))
    except KeyboardInterrupt:
        outcome = work.outcome(unrun(job, "skipped", INTERRUPTED)).but(interrupted=True)
    except CannotRunHere as error:
        outcome = work.outcome(unrun(job, "skipped", str(error)))
    except HostFault as error:
        if on_cluster:
            raise  # so that another host gets the cell
        outcome = work.outcome(unrun(job, "broken", str(error))).but(host_fault=True)
    except EnvlagError as error:
        outcome = work.outcome(unrun(job, "broken", str(error)))
    return outcome.but(record=outcome.record.but(seconds=round(time.monotonic() - start, 1)))


class _Work:
    def __init__(self, job: CellJob, progress: Progress) -> None:
        self.job, self.progress = job, progress
        self.tonight: Snapshot | None = None
        self.changes: tuple[Difference, ...] = ()
        self.images: list[Image] = []
        self.notes: list[str] = []
        self.scenarios: Scenarios | None = None

    def do(self) -> None:
        job = self.job
        self.runtimes = Runtimes(job.runtime, [job.cell.environment])
        self.notes += self.runtimes.notices
        tonight = self.tonight = self._resolve()
        accepted = job.accepted and baselines.revived(job.accepted, tonight.environment)
        if accepted:
            self.changes = differences(*(Locked(side.environment, side.lock) for side in (accepted, tonight)))
            self.notes += _edited(accepted, tonight)
        self._build(tonight)
        runs = CellRuns(job, self.runtimes.name, self.runtimes.host(), self.progress)
        self.scenarios = Scenarios(runs, tonight, self.changes, self._build)
        self.scenarios.measure(accepted)

    def outcome(self, unmeasured: CellOutcome) -> CellOutcome:
        """`unmeasured` speaks for the scenarios that it did not get to."""
        done, tonight = self.scenarios, self.tonight
        record = unmeasured.record.but(
            lock=tonight and tonight.identity,
            differences=[tuple(each.model_dump().values()) for each in self.changes],
            changes=list(map(describe, self.changes)),
            notes=self.notes,
        )
        if not done or not tonight:
            return unmeasured.but(record=record, images=self.images)
        trials, works = done.runs.trials(), done.works
        return CellOutcome(
            record=record.but(
                host=done.runs.host,
                runtime=done.runs.runtime,
                accepted=record.accepted or (tonight.identity if works else None),
                scenarios=[done.records.get(each.scenario, each) for each in record.scenarios],
                problem="" if done.records else record.problem,
                launches=len(trials),
            ),
            tonight=tonight if works else None,
            known=tuple(done.known.values()),
            images=tuple(self.images),
            spent=spent(trials),
            wants="cause" if "cause" in done.wants else "verdict" if done.wants else None,
        )

    def _preparation(self, cell: Cell) -> Preparation:
        matrix = Matrix(name=cell.name, cells=(cell,), scenarios=())
        return Preparation(matrix, self.runtimes, self.progress, needs_all=True)

    def _resolve(self) -> Snapshot:
        """Afresh, but only once a night: a resumed one goes on with the lock that it began with."""
        job, file = self.job, self.job.folder / "tonight.json"
        if kept := baselines.read_snapshot(file):
            return baselines.revived(kept, job.cell.environment)
        preparation = self._preparation(job.cell)
        with host_turn(self.progress):
            try:
                preparation.lock(refresh=True)
            except EnvlagError as error:
                # Its cause does not repeat the cell's name.
                cause = error.__cause__ if isinstance(error.__cause__, EnvlagError) else error
                if isinstance(cause, CannotRunHere) and self._admits_accepted():
                    lead = "Tonight's lock cannot run on this host, and the accepted one can."
                    raise BuildFailed(f"{lead} {cause.what}", cause.fix) from None
                raise cause from None
        if preparation.failed:
            raise BuildFailed(preparation.failed[0].reason)
        (cell,) = preparation.matrix.cells
        tonight = Snapshot(day=job.day, environment=cell.environment, lock=preparation.locks[cell.name])
        baselines.write_snapshot(file, tonight)
        return tonight

    def _admits_accepted(self) -> bool:
        """Then the fault is a package's, such as a framework that has moved to a newer CUDA."""
        cell, accepted = self.job.cell, self.job.accepted
        if (
            not accepted
            or cell.environment.existing
            or accepted.lock.platform != self.runtimes.builder.platform
        ):
            return False
        try:
            self._preparation(cell).lock({cell.name: accepted.lock})
        except CannotRunHere:
            return False
        return True

    def _build(self, snapshot: Snapshot) -> None:
        environment, lock, builder = snapshot.environment, snapshot.lock, self.runtimes.builder
        name = self.job.cell.name + ("" if snapshot is self.tonight else f" as of {snapshot.day}")
        preparation = self._preparation(Cell(name=name, environment=environment))
        with host_turn(self.progress):
            if not environment.existing:
                _check_platform(lock, builder.platform)
            preparation.lock({name: lock})
            found = environment.existing or builder.is_built(lock, environment)
            preparation.build()
            # One that fails its check is on the disk all the same.
            if not environment.existing and builder.is_built(lock, environment):
                image = Image(
                    name=builder.build(lock, environment, (), self.progress).name,
                    runtime=builder.name,
                    host=self.runtimes.host().id,
                    contents=snapshot.contents,
                    built=not found,
                    used=datetime.now().astimezone(),
                )
                self.images.append(image)
        if preparation.failed:
            raise BuildFailed(preparation.failed[0].reason)


def _check_platform(lock: Lock, platform: str) -> None:
    if lock.platform != platform:
        raise BadInput(f"It is for {lock.platform}, and this host is {platform}.")


def _edited(accepted: Snapshot, tonight: Snapshot) -> list[str]:
    before, after = (side.environment.model_dump(exclude={"as_of"}) for side in (accepted, tonight))
    if keys := [f"`{key}`" for key in after if before[key] != after[key]]:
        return [
            f"The cell's {', '.join(keys)} changed in the matrix after its lock was accepted."
            " The accepted side runs as it did then."
        ]
    return []
