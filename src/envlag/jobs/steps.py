"""`lock`, `build` and `plan`: the steps of `run`, each on its own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from envlag.jobs.answer import Answer, Keys
from envlag.jobs.view import problems
from envlag.locking.locks import save
from envlag.measure.options import DEFAULT_BUDGET, Options
from envlag.measure.preparation import Preparation, locks_beside
from envlag.measure.turn import host_turn
from envlag.model.errors import BadInput
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock, Package
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.model.quantities import format_duration, format_size
from envlag.model.run import Problem, Result
from envlag.model.shell import nearby
from envlag.render.blocks import Block, Items, Table
from envlag.render.sentences import listed
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.contents.assembly import to_download
from envlag.stats.verdict import FEWEST_ROUNDS, MOST_ROUNDS


class CellKeys(Keys):
    name: str
    python: str
    blas: str | None
    bytes: int
    built: str | None = None
    """Of `build`: the image's tag, or the folder's interpreter."""
    ready: str | None = None
    """Of `plan`: yes if it is built already, or no."""


class StepAnswer(Answer):
    cells: list[CellKeys]
    runtime: RuntimeName
    skipped: list[Problem]
    failed: list[Problem]
    _locks: Mapping[str, Lock]

    @classmethod
    def of(cls, preparation: Preparation, columns: Mapping[str, Mapping[str, str]], **own: object) -> Self:
        """`columns` are more keys of the cells: key -> cell -> value."""
        cells = [
            {"name": name, "python": lock.python, "blas": lock.blas}
            | {"bytes": sum(package.size for package in lock.packages)}
            | {key: values.get(name) for key, values in columns.items()}
            for name, lock in preparation.locks.items()
        ]
        unable = {"skipped": preparation.skipped, "failed": preparation.failed}
        answer = cls(cells=cells, runtime=preparation.runtimes.name, **unable, **own)
        answer._locks = preparation.locks
        return answer

    def has_failed(self) -> bool:
        return bool(self.failed)

    def view(self, program: str) -> Sequence[Block]:
        rows = []
        for cell in self.cells:
            figures = str(len(self._locks[cell.name].packages)), format_size(cell.bytes) if cell.bytes else ""
            rows.append(
                (cell.name, cell.python, cell.blas or "", *figures, cell.built or "", cell.ready or "")
            )
        noted: dict[str, list[str]] = {}
        for name, lock in self._locks.items():
            for note in lock.notes:
                noted.setdefault(note, []).append(name)
        return [
            Table(("environment", "Python", "BLAS", "packages", "size", "built as", "built"), rows, (3, 4)),
            Items([*(f"{listed(names)}: {note}" for note, names in noted.items()), *self._lines()]),
            problems(Result(skipped=self.skipped, failed=self.failed)),
        ]

    def _lines(self) -> list[str]:
        return []


class LockAnswer(StepAnswer):
    locks: dict[str, dict[str, object]]
    saved: list[str]

    def _lines(self) -> list[str]:
        return [f"Saved {nearby(Path(path))}" for path in self.saved]


class PlanAnswer(StepAnswer):
    scenarios: list[str]
    download_bytes: int
    fewest_launches: int
    """If every verdict came at the first look. The budget may end it sooner."""
    most_launches: int
    budget: float

    def _lines(self) -> list[str]:
        launches = " to ".join(map(str, dict.fromkeys((self.fewest_launches, self.most_launches))))
        return [
            f"Scenarios: {', '.join(self.scenarios)}",
            f"Runtime:   {self.runtime}",
            f"Download:  {format_size(self.download_bytes) if self.download_bytes else 'nothing'}",
            f"Launches:  {launches}, or as many as fit in {format_duration(self.budget)}",
        ]


def lock(matrix: Matrix, options: Options, progress: Progress, keep: bool = False) -> LockAnswer:
    """`keep` saves the locks beside the matrix's file."""
    folder = locks_beside(matrix)
    if keep and not folder:
        raise BadInput("`--save` keeps locks beside a matrix file, and there is none.", "Pass `--matrix`.")
    preparation = _preparation(matrix, options, progress)
    preparation.lock(refresh=options.refresh, admit=False)
    locks = preparation.locks
    saved = {
        str(save(cell.environment, locks[cell.name], folder))
        for cell in preparation.matrix.cells
        if keep and folder and cell.name in locks and not cell.environment.existing
    }
    dumped = {name: lock.model_dump(mode="json") for name, lock in locks.items()}
    return LockAnswer.of(preparation, {}, locks=dumped, saved=sorted(saved))


def build(matrix: Matrix, options: Options, progress: Progress) -> StepAnswer:
    preparation = built(matrix, options, progress)
    places = {name: ready.place.name or ready.place.python for name, ready in preparation.ready.items()}
    return StepAnswer.of(preparation, {"built": places})


def built(matrix: Matrix, options: Options, progress: Progress) -> Preparation:
    preparation = _preparation(matrix, options, progress)
    preparation.launching = False
    with host_turn(progress):
        preparation.lock(refresh=options.refresh)
        preparation.build()
    return preparation


def plan(matrix: Matrix, options: Options, progress: Progress) -> PlanAnswer:
    preparation = _preparation(matrix, options, progress)
    preparation.lock(refresh=options.refresh)
    preparation.check_needs()
    locks, builder = preparation.locks, preparation.runtimes.builder
    ready, missing = set[str](), list[Package]()
    for cells in _by_build(matrix, locks):
        lock, environment = locks[cells[0].name], cells[0].environment
        if environment.existing or builder.is_built(lock, environment):
            ready.update(cell.name for cell in cells)
        else:
            missing += lock.packages
    lacking = Counter(problem.scenario for problem in preparation.skipped)
    trials = {scenario.name: len(locks) - lacking[scenario.name] for scenario in matrix.scenarios}
    warm_ups = sum(trials[scenario.name] for scenario in matrix.scenarios if not scenario.phases)
    most = MOST_ROUNDS if len(matrix.cells) > 1 else FEWEST_ROUNDS
    return PlanAnswer.of(
        preparation,
        {"ready": {name: "yes" if name in ready else "no" for name in locks}},
        scenarios=[scenario.name for scenario in matrix.scenarios],
        download_bytes=to_download(missing),
        fewest_launches=warm_ups + FEWEST_ROUNDS * sum(trials.values()),
        most_launches=warm_ups + most * sum(trials.values()),
        budget=options.budget or matrix.budget or DEFAULT_BUDGET,
    )


def _by_build(matrix: Matrix, locks: Mapping[str, Lock]) -> Iterable[list[Cell]]:
    """Cells that differ only in what is set at launch share an image or a folder."""
    alike: dict[object, list[Cell]] = {}
    for cell in matrix.cells:
        if lock := locks.get(cell.name):
            packages = tuple(package.identity for package in lock.packages)
            alike.setdefault(
                (cell.environment.existing, cell.environment.base, cell.environment.apt, packages), []
            ).append(cell)
    return alike.values()


def _preparation(matrix: Matrix, options: Options, progress: Progress) -> Preparation:
    runtimes = Runtimes(options.runtime, [cell.environment for cell in matrix.cells])
    for notice in runtimes.notices:
        progress.say(notice)
    return Preparation(matrix, runtimes, progress)
