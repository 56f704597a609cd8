"""The steps of `run`, each on its own."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from envlag.locking.locks import save
from envlag.measure.opening import DEFAULT_BUDGET, Options
from envlag.measure.preparing import Preparation, locks_beside
from envlag.measure.turn import host_turn
from envlag.model.errors import BadInput
from envlag.model.lock import Lock, Package
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.contents.assembly import to_download
from envlag.stats.verdict import FEWEST_ROUNDS, MOST_ROUNDS


@dataclass(frozen=True)
class Forecast:
    preparation: Preparation
    built: frozenset[str]
    download: int
    """Bytes."""
    launches: tuple[int, int]
    """If every verdict came at the first look, and at the last. The budget may end it sooner."""
    budget: float


def lock(matrix: Matrix, options: Options, progress: Progress) -> Preparation:
    preparation = _preparation(matrix, options, progress)
    preparation.lock(refresh=options.refresh, admit=False)
    return preparation


def save_locks(preparation: Preparation) -> list[Path]:
    matrix = preparation.matrix
    if not (folder := locks_beside(matrix)):
        raise BadInput("`--save` keeps locks beside a matrix file, and there is none.", "Pass `--matrix`.")
    cells = (
        cell for cell in matrix.cells if cell.name in preparation.locks and not cell.environment.existing
    )
    return sorted({save(cell.environment, preparation.locks[cell.name], folder) for cell in cells})


def build(matrix: Matrix, options: Options, progress: Progress) -> Preparation:
    preparation = _preparation(matrix, options, progress)
    preparation.launching = False
    with host_turn(progress):
        preparation.lock(refresh=options.refresh)
        preparation.build()
    return preparation


def plan(matrix: Matrix, options: Options, progress: Progress) -> Forecast:
    preparation = _preparation(matrix, options, progress)
    preparation.lock(refresh=options.refresh)
    preparation.check_needs()
    locks, builder = preparation.locks, preparation.runtimes.builder
    built, missing = set[str](), list[Package]()
    for cells in _by_build(matrix, locks):
        lock, environment = locks[cells[0].name], cells[0].environment
        if environment.existing or builder.is_built(lock, environment):
            built.update(cell.name for cell in cells)
        else:
            missing += lock.packages
    lacking = Counter(problem.scenario for problem in preparation.skipped)
    trials = {scenario.name: len(locks) - lacking[scenario.name] for scenario in matrix.scenarios}
    warm_ups = sum(trials[scenario.name] for scenario in matrix.scenarios if not scenario.phases)
    most = MOST_ROUNDS if len(matrix.cells) > 1 else FEWEST_ROUNDS
    return Forecast(
        preparation,
        frozenset(built),
        to_download(missing),
        (warm_ups + FEWEST_ROUNDS * sum(trials.values()), warm_ups + most * sum(trials.values())),
        options.budget or matrix.budget or DEFAULT_BUDGET,
    )


def _by_build(matrix: Matrix, locks: Mapping[str, Lock]) -> Iterable[list[Cell]]:
    """Cells that differ only in what is set at launch share an image or a folder."""
    alike: dict[object, list[Cell]] = {}
    for cell in matrix.cells:
        if lock := locks.get(cell.name):
            packages = tuple(package.identity for package in lock.packages)
            alike.setdefault((cell.environment.existing, cell.environment.base, packages), []).append(cell)
    return alike.values()


def _preparation(matrix: Matrix, options: Options, progress: Progress) -> Preparation:
    runtimes = Runtimes(options.runtime, [cell.environment for cell in matrix.cells])
    for notice in runtimes.notices:
        progress.say(notice)
    return Preparation(matrix, runtimes, progress)
