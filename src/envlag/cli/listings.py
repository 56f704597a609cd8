"""The bodies of the tasks that launch no scenario."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from invoke.exceptions import Exit

from envlag.cli import documents
from envlag.cli.answers import show_problems
from envlag.cli.tables import table
from envlag.cli.terminal import FAILED, Terminal, nearby
from envlag.model.errors import BadInput
from envlag.model.matrix import Cell, Matrix
from envlag.model.quantities import format_duration, format_size
from envlag.report.morning import title
from envlag.report.sentences import count, listed
from envlag.sources.environments import environment_name, load_environment
from envlag.sources.matrices import load_matrix
from envlag.sources.scenarios import load_scenario
from envlag.sources.selection import select
from envlag.sources.threads import load_thread
from envlag.store import bundled, cache
from envlag.store.night_folders import NightFolder, all_nights
from envlag.store.runs import RunFolder
from envlag.store.spread import every_run
from envlag.workflows import steps, stored
from envlag.workflows.opening import Options
from envlag.workflows.preparing import Preparation

_RUNS_SHOWN = 10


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
    lines = [
        f"Scenarios: {', '.join(scenarios)}",
        f"Runtime:   {forecast.preparation.runtimes.name}",
        f"Download:  {format_size(forecast.download) if forecast.download else 'nothing'}",
        "Launches:  {} to {}, or as many as fit in {}".format(
            *forecast.launches, format_duration(forecast.budget)
        ),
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


def list_all(screen: Terminal) -> None:
    matrices = {name: load_matrix(name).description for name in bundled.matrix_names()}
    scenarios = {name: load_scenario(name, Path.cwd()).description for name in bundled.scenario_names()}
    threads = {name: load_thread(name)[0].source for name in bundled.thread_names()}
    runs = {str(run.path): _summary(run) for run in every_run()}
    nights = {str(night.path): _night_summary(night) for night in all_nights()}
    runs = dict(sorted((runs | nights).items())) if nights else runs
    recent = {nearby(Path(path)): text for path, text in list(runs.items())[-_RUNS_SHOWN:]}
    heading = f"last {_RUNS_SHOWN} of {len(runs)} runs" if len(runs) > _RUNS_SHOWN else "run"
    tables = {"matrix": matrices, "scenario": scenarios, "thread": threads, heading: recent}
    for name, entries in tables.items():
        if entries:
            rows = table(name, "")
            rows.columns[0].overflow = "fold"
            for entry in entries.items():
                rows.add_row(*entry)
            screen.out.print(rows)
            screen.line()
    images, size = stored.image_tags(stored.engine_or_none()), stored.size_of(cache.own_folders())
    screen.line(f"{count(len(images), 'image')}, and {format_size(size)} in {cache.root()}.")
    cached = {"cache": str(cache.root()), "cache_bytes": size}
    named = {"matrices": matrices, "scenarios": scenarios, "threads": threads}
    screen.emit({**named, "runs": runs, "images": images, **cached})


def _summary(run: RunFolder) -> str:
    try:
        plan, result = run.plan(), run.result()
    except BadInput:
        return "cannot be read"
    return plan.matrix.name + ("" if result and result.complete else " (unfinished)")


def _night_summary(folder: NightFolder) -> str:
    try:
        night = folder.night()
    except BadInput:
        return "cannot be read"
    return title(night) + ("" if night.complete else " (unfinished)")


def clean(screen: Terminal, downloads: bool, runs: bool, dry: bool) -> None:
    done = stored.clean(screen, downloads=downloads, runs=runs, dry=dry)
    leftovers = f", {count(done.containers, 'leftover container')}" if done.containers else ""
    verb = "Would remove" if dry else "Removed"
    screen.line(
        f"{verb} {count(len(done.images), 'image')}{leftovers} and {format_size(done.freed)} of files."
    )
    if done.in_use:
        screen.line(f"Kept, since a container or an image uses them: {', '.join(done.in_use)}")
    if not done.engine_answered:
        screen.line("No Docker engine answers, so its images were not looked at.")
    if kept := [flag for flag, given in (("downloads", downloads), ("runs", runs)) if not given]:
        screen.line(
            f"Kept: {' and '.join(kept)}. Add {' or '.join(f'`--{flag}`' for flag in kept)} to remove them."
        )
    screen.emit({"images": done.images, "in_use": done.in_use, "folders": done.folders, "bytes": done.freed})
