"""The stages before measuring: lock each cell, then build and check it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envlag.differences import captures
from envlag.locking import cpu_builds, cuda_builds, platforms
from envlag.locking.locks import blamed, lock_for
from envlag.locking.specs import BLAS_PACKAGES, spec_name
from envlag.model.environment import Environment, Limits
from envlag.model.errors import BadInput, BuildFailed, CannotRunHere, EnvlagError, Unsolvable
from envlag.model.frozen import digest
from envlag.model.lock import Lock
from envlag.model.matrix import Cell, Matrix
from envlag.model.pasted import Pasted, PastedPackage
from envlag.model.progress import Progress
from envlag.model.quantities import exact_size, format_size
from envlag.model.run import Problem
from envlag.model.scenario import Scenario
from envlag.model.secrets import passed
from envlag.model.survey import Survey
from envlag.runtimes import disk, gpus, surveys
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.contents.assembly import downloading_ahead
from envlag.runtimes.runtime import Place, Runtime
from envlag.runtimes.trials import Ready

_PIN = re.compile(r"([\w.-]+)==?([^=\s]+)(?:=(\S+))?")


def locks_beside(matrix: Matrix) -> Path | None:
    return matrix.path.with_suffix(".locks") if matrix.path else None


@dataclass
class Preparation:
    """A cell that cannot run here is skipped and one that fails is set aside, so that the rest go on."""

    matrix: Matrix
    runtimes: Runtimes
    progress: Progress
    needs_all: bool = False
    """With two sides, one that cannot run here leaves nothing to do."""
    launching: bool = True
    """False for a build alone, which takes no GPU."""
    locks: dict[str, Lock] = field(default_factory=dict)
    ready: dict[str, Ready] = field(default_factory=dict)
    surveys: dict[str, Survey] = field(default_factory=dict)
    skipped: list[Problem] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    _read: dict[str, tuple[Place, Survey, Lock]] = field(default_factory=dict)
    """The existing images and interpreters, each read once for all the cells that name it."""

    def lock(self, kept: dict[str, Lock] | None = None, *, refresh: bool = False, admit: bool = True) -> None:
        """`kept` are the locks of a run that is being resumed."""
        platforms.build_in_images(self.runtimes.builder.name != "local")
        for cell in self.matrix.cells:
            try:
                if captures.host_of(cell.environment) and not cell.environment.existing and not kept:
                    cell = self._fitted(cell)
                if admit:
                    self._admit(cell.environment)
                lock = self._lock(cell, (kept or {}).get(cell.name), refresh)
                if admit:
                    _check_driver(cell.environment, cuda_builds.of_lock(lock).values())
                if admit and self.launching:
                    _check_kernels(cell.environment, lock)
                self.locks[cell.name] = lock
            except CannotRunHere as error:
                if self.needs_all:
                    raise CannotRunHere(f"{cell.name} cannot run here. {error.what}", error.fix) from error
                self.skipped.append(_problem(cell, error))
            except Unsolvable as error:
                raise Unsolvable(f"{self._named(cell)}: {error.what}", error.fix) from error
            except BuildFailed as error:
                self._fail(cell, error)
        if not self.locks and not self.failed:
            raise CannotRunHere(f"No cell can run here. {self.skipped[0].name}: {self.skipped[0].reason}")

    def check_needs(self) -> None:
        for scenario in self.matrix.scenarios:
            meant = {c: lock for c, lock in self.locks.items() if self.matrix.pairs_up(scenario.name, c)}
            lacking = {cell: _lacks(scenario, lock) for cell, lock in meant.items() if _lacks(scenario, lock)}
            for cell, names in lacking.items():
                reason = f"{scenario.name} needs {names}, which {cell} does not hold."
                if self.needs_all or len(lacking) == len(meant):
                    raise BadInput(reason, "Add it to the environment's `pip` or `conda`.")
                name = f"{scenario.name} in {cell}"
                self.skipped.append(Problem(name=name, reason=reason, cell=cell, scenario=scenario.name))

    def build(self, skipping: tuple[type[BuildFailed], ...] = ()) -> None:
        """A cell that meets one of `skipping` is skipped, and has not failed."""
        builder = self.runtimes.builder
        cells = [
            cell for cell in self.matrix.cells if cell.name in self.locks and not cell.environment.existing
        ]
        missing = [cell for cell in cells if not builder.is_built(self.locks[cell.name], cell.environment)]
        if missing:
            on_cpu = (self.locks[cell.name] for cell in missing if not cell.environment.limits.gpus)
            if size := max(map(cpu_builds.cuda_bytes, on_cpu), default=0):
                self.progress.say(f"`--cpu-builds` would leave out {format_size(size)} of CUDA libraries.")
            disk.check_room([self.locks[cell.name] for cell in missing], builder.folder)
        with downloading_ahead([(self.locks[cell.name], cell.environment) for cell in missing]) as downloads:
            for cell in cells:
                lock, base = self.locks[cell.name], cell.environment.base
                siblings = [self.locks[other.name] for other in cells if other.environment.base == base]
                try:
                    with self.progress.step(
                        f"Building {cell.name}", quiet=builder.is_built(lock, cell.environment)
                    ):
                        if cell in missing:
                            with self.progress.step("Downloading", quiet=True):
                                downloads[missing.index(cell)].result()
                        self._build(cell, siblings)
                except skipping as error:
                    self.skipped.append(_problem(cell, error))
                except BuildFailed as error:
                    self._fail(cell, error)

    def _build(self, cell: Cell, siblings: Sequence[Lock]) -> None:
        builder, lock, environment = self.runtimes.builder, self.locks[cell.name], cell.environment
        ready = Ready(builder, builder.build(lock, environment, siblings, self.progress), environment)
        with self.progress.step(f"Checking {cell.name}", quiet=True):
            self.surveys[cell.name] = surveys.survey(ready)
        surveys.check(self.surveys[cell.name], lock)
        self.ready[cell.name] = ready

    def runnable(self) -> dict[str, list[str]]:
        """Scenario -> the cells that are built, are meant for it and hold what it needs."""
        built = [cell.name for cell in self.matrix.cells if cell.name in self.ready]
        return {
            each.name: [
                c for c in built if self.matrix.pairs_up(each.name, c) and not _lacks(each, self.locks[c])
            ]
            for each in self.matrix.scenarios
        }

    def _admit(self, environment: Environment) -> None:
        if not self.launching:
            limits = environment.limits.but(gpus=0)
            self.runtimes.of(environment).admit(environment.but(limits=limits))
        else:
            passed(environment)  # before anything is built
            self.runtimes.of(environment).admit(environment)
        if cuda_builds.is_binding(environment):
            _check_driver(environment, [environment.cuda])

    def _lock(self, cell: Cell, kept: Lock | None, refresh: bool) -> Lock:
        environment, runtime = cell.environment, self.runtimes.of(cell.environment)
        if environment.existing:
            if (key := digest(surveys.as_surveyed(environment).model_dump(mode="json"))) not in self._read:
                with self.progress.step(f"Reading {environment.existing}", quiet=True):
                    ready, survey = surveys.open_existing(runtime, environment)
                self._read[key] = ready.place, survey, surveys.lock_of(survey)
            place, self.surveys[cell.name], found = self._read[key]
            self.ready[cell.name] = Ready(runtime, place, environment)
            # A run that an earlier envlag stored has no hashes of local packages.
            if kept and kept not in (found, found.but(pypi=[p.but(content="") for p in found.pypi])):
                raise BadInput(f"{environment.existing} has changed since the run began.", "Start a new run.")
            return found
        if kept:
            return kept
        baseline = self.matrix.cells[0]
        # Two files stand for two machines, so each is locked as it would be alone.
        follows = not self.needs_all and not baseline.environment.existing
        with self.progress.step(f"Locking {cell.name}", quiet=True):
            try:
                return lock_for(
                    environment,
                    runtime.platform,
                    beside=locks_beside(self.matrix),
                    prefer=self.locks.get(baseline.name) if follows else None,
                    refresh=refresh,
                )
            except Unsolvable as error:
                raise blamed(error, environment, runtime.platform, locks_beside(self.matrix)) from None

    def _fitted(self, cell: Cell) -> Cell:
        """A capture, as far as this host can give it. It takes the cell's place in the matrix."""

        def holding(environment: Environment) -> Cell:
            return cell.but(environment=environment)

        limited = _within_limits(cell.environment, self.runtimes.of(cell.environment))
        fitted = holding(_solvable(limited, lambda each: self._lock(holding(each), None, False)))
        cells = tuple(fitted if each is cell else each for each in self.matrix.cells)
        self.matrix = self.matrix.but(cells=cells)
        for notice in captures.notices((fitted,)):
            self.progress.say(notice)
        return fitted

    def _named(self, cell: Cell) -> str:
        return f"{self.matrix.path}, cell {cell.name}" if self.matrix.path else cell.name

    def _fail(self, cell: Cell, error: EnvlagError) -> None:
        self.failed.append(_problem(cell, error))
        self.progress.say(f"{cell.name} failed to build. {error.what.splitlines()[0]}")


def _check_driver(environment: Environment, versions: Iterable[str | None]) -> None:
    """Without a GPU no driver is needed, and an existing image may hold a newer driver's libraries."""
    if environment.limits.gpus and not environment.existing:
        for cuda in versions:
            gpus.check_driver(cuda)


def _check_kernels(environment: Environment, lock: Lock) -> None:
    """With `params: {gpus: 0}` the card is only visible, and no kernel runs on it."""
    if environment.limits.gpus and not environment.existing and environment.params.get("gpus") != 0:
        toolkits = (package.version for package in lock.conda if package.name == "cudatoolkit")
        for cuda in (*cuda_builds.of_lock(lock).values(), *toolkits):
            gpus.check_kernels(cuda, environment.limits.gpus)


def _problem(cell: Cell, error: EnvlagError) -> Problem:
    return Problem(name=cell.name, reason=str(error), cell=cell.name)


def _lacks(scenario: Scenario, lock: Lock) -> str:
    return ", ".join(name for name in scenario.needs if name not in lock.distributions)


def _within_limits(environment: Environment, runtime: Runtime) -> Environment:
    """A capture describes another machine, so what this one cannot give is left out and said, not refused."""
    for name, value in environment.limits.model_dump(exclude_defaults=True).items():
        try:
            runtime.admit(Environment(limits=Limits(**{name: value})))
        except CannotRunHere:
            limits = environment.limits.but(**{name: getattr(Limits(), name)})
            spelled = exact_size(value) if name in ("memory", "shm") else f"{value:g}"
            note = (
                f"the limit `{name}: {spelled}`, which the {runtime.name} runtime cannot apply on this host"
            )
            environment = _changed(environment, note, limits=limits)
    return environment


def _solvable(environment: Environment, lock: Callable[[Environment], Lock]) -> Environment:
    """Itself where its pins can be met. Otherwise it is locked as a paste is, with a note for each change."""
    try:
        lock(environment)
        return environment
    except (Unsolvable, CannotRunHere):
        pasted = Pasted(
            trusted=True,  # as any environment file is
            forms=(captures.FORM,),
            python=environment.python,
            blas=environment.blas,
            cuda=environment.cuda,
            packages=tuple(_pins(environment)),
        )
    conda = tuple(package.spec for package in pasted.packages if package.conda and package.spec)
    note = "whatever its lock's notes list, since its pins do not solve as written"
    return _changed(environment, note, paste=pasted, conda=conda)


def _pins(environment: Environment) -> Iterator[PastedPackage]:
    for spec in environment.conda:
        pin = _PIN.fullmatch(spec)
        name, version, build = pin.groups("") if pin else (spec_name(spec), "", "")
        by_key = environment.blas and BLAS_PACKAGES.fullmatch(name)
        loose = "" if by_key else f"{name}=={version}" if pin else spec
        yield PastedPackage(name=name, version=version or None, spec=loose, conda=True, build=build)
    for spec in environment.pip:
        if pin := _PIN.fullmatch(spec):
            yield PastedPackage(name=pin[1], version=pin[2], spec=spec)


def _changed(environment: Environment, note: str, **update: object) -> Environment:
    assert environment.host
    host = environment.host.but(left_out=(*environment.host.left_out, note))
    return environment.but(**update | {"host": host})
