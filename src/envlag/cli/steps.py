"""The bodies of `lock`, `build` and `plan`."""

from collections.abc import Mapping, Sequence

from invoke.exceptions import Exit

from envlag.cli import documents
from envlag.cli.answers import show_problems
from envlag.cli.tables import table
from envlag.cli.terminal import FAILED, Terminal, nearby
from envlag.config.environments import environment_name, load_environment
from envlag.config.matrices import load_matrix
from envlag.config.selection import select
from envlag.jobs import steps
from envlag.measure.opening import Options
from envlag.measure.preparing import Preparation
from envlag.model.errors import BadInput
from envlag.model.matrix import Cell, Matrix
from envlag.model.quantities import format_duration, format_size
from envlag.render.sentences import listed
from envlag.store import bundled


def subject(matrix: str, only: list[str], env: str, trust_paste: bool = False) -> Matrix:
    if env and (matrix or only):
        raise BadInput("`--env` names one environment, so `--matrix` and `--only` do not go with it.")
    if env:
        cell = Cell(name=environment_name(env), environment=load_environment(env, trust_paste=trust_paste))
        return Matrix(name=cell.name, cells=(cell,), scenarios=())
    return select(load_matrix(matrix or bundled.DEFAULT_MATRIX, trust_paste=trust_paste), only)


def lock(screen: Terminal, matrix: Matrix, options: Options, save: bool) -> None:
    preparation = steps.lock(matrix, options, screen)
    saved = steps.save_locks(preparation) if save else []
    lines = [f"Saved {nearby(path)}" for path in saved]
    locks = {name: lock.model_dump(mode="json") for name, lock in preparation.locks.items()}
    _show_cells(screen, preparation, {}, lines, {"locks": locks, "saved": saved})


def build(screen: Terminal, matrix: Matrix, options: Options) -> None:
    preparation = steps.build(matrix, options, screen)
    places = {name: ready.place.name or ready.place.python for name, ready in preparation.ready.items()}
    _show_cells(screen, preparation, {"built": places}, [], {})


def plan(screen: Terminal, matrix: Matrix, options: Options) -> None:
    forecast = steps.plan(matrix, options, screen)
    state = {name: "yes" if name in forecast.built else "no" for name in forecast.preparation.locks}
    scenarios = [scenario.name for scenario in matrix.scenarios]
    launches = " to ".join(map(str, dict.fromkeys(forecast.launches)))
    lines = [
        f"Scenarios: {', '.join(scenarios)}",
        f"Runtime:   {forecast.preparation.runtimes.name}",
        f"Download:  {format_size(forecast.download) if forecast.download else 'nothing'}",
        f"Launches:  {launches}, or as many as fit in {format_duration(forecast.budget)}",
    ]
    document = {
        "scenarios": scenarios,
        "download_bytes": forecast.download,
        "fewest_launches": forecast.launches[0],
        "most_launches": forecast.launches[1],
        "budget": forecast.budget,
    }
    _show_cells(screen, forecast.preparation, {"ready": state}, lines, document)


def _show_cells(
    screen: Terminal,
    preparation: Preparation,
    columns: Mapping[str, Mapping[str, str]],
    lines: Sequence[str],
    document: Mapping[str, object],
) -> None:
    rows, cells = table("environment", "Python", "BLAS", "packages", "size", *columns), []
    for name, lock in preparation.locks.items():
        size = sum(package.size for package in lock.packages)
        extra = {heading: values.get(name) for heading, values in columns.items()}
        cells.append({"name": name, "python": lock.python, "blas": lock.blas, "bytes": size, **extra})
        sized = format_size(size) if size else ""
        rows.add_row(name, lock.python, lock.blas or "", str(len(lock.packages)), sized, *extra.values())
    screen.out.print(rows)
    noted: dict[str, list[str]] = {}
    for name, lock in preparation.locks.items():
        for note in lock.notes:
            noted.setdefault(note, []).append(name)
    notes = [f"{listed(names)}: {note}" for note, names in noted.items()]
    screen.line("\n".join(["", *notes, *lines]))
    show_problems(screen, preparation.skipped, preparation.failed)
    problems = documents.of_problems(preparation.skipped, preparation.failed)
    screen.emit({"cells": cells, "runtime": preparation.runtimes.name, **document, **problems})
    if preparation.failed:
        raise Exit(code=FAILED)
